// What passes between a library and yuloh: a tree of values, as 64-bit words. `cpp_extension/messages.py` is the other end.
#pragma once

#include "tensor.h"

namespace yuloh {

using Words = std::vector<int64_t>;
using Loans = std::vector<std::shared_ptr<Memory>>;

struct Value {
  enum Kind : int64_t { kNone, kBool, kInteger, kReal, kType, kText, kError, kList, kTensor };

  Kind kind = kNone;
  int64_t word = 0;
  std::string text;
  std::vector<Value> items;
  paddle::Tensor tensor;

  Value() = default;
  Value(bool flag) : kind(kBool), word(flag) {}
  Value(paddle::DataType dtype) : kind(dtype == paddle::DataType::UNDEFINED ? kNone : kType), word(int64_t(dtype)) {}
  Value(const std::string& text, Kind kind = kText) : kind(kind), text(text) {}
  Value(const char* text) : kind(kText), text(text) {}
  Value(const paddle::Tensor& tensor) : kind(tensor.initialized() ? kTensor : kNone), tensor(tensor) {}
  template <class T, std::enable_if_t<std::is_integral_v<T>, int> = 0>
  Value(T number) : kind(kInteger), word(static_cast<int64_t>(number)) {}
  template <class T, std::enable_if_t<std::is_floating_point_v<T>, int> = 0>
  Value(T number) : kind(kReal), word(bits_as<int64_t>(static_cast<double>(number))) {}
  template <int kBits>
  Value(Half<kBits> number) : Value(float(number)) {}
  template <class T>
  Value(const std::vector<T>& list) : kind(kList), items(list.begin(), list.end()) {}
  template <class T>
  Value(const paddle::optional<T>& maybe) {
    if (maybe) *this = Value(*maybe);
  }

  template <class... Items>
  static Value list(const Items&... items) {
    Value list;
    list.kind = kList;
    (list.items.emplace_back(items), ...);
    return list;
  }

  template <class T>
  T as() const {
    T result{};
    into(result);
    return result;
  }

  // The words point at the elements of its tensors, so it must outlive them.
  void write(Words& words) const {
    words.push_back(kind);
    if (kind == kText || kind == kError) {
      words.push_back(text.size());
      for (unsigned char byte : text) words.push_back(byte);
    } else if (kind == kList) {
      words.push_back(items.size());
      for (const Value& item : items) item.write(words);
    } else if (kind == kTensor) {
      words.push_back(tensor.dims().size());
      words.insert(words.end(), tensor.dims().begin(), tensor.dims().end());
      words.push_back(int64_t(tensor.dtype()));
      words.push_back(reinterpret_cast<intptr_t>(tensor.data()));
    } else {
      words.push_back(word);
    }
  }

  // Its tensors borrow their elements, and are added to `loans`.
  static Value read(const int64_t*& next, Loans& loans) {
    Value value;
    value.kind = static_cast<Kind>(*next++);
    int64_t count = value.word = *next++;
    if (value.kind == kText || value.kind == kError) {
      while (count--) value.text += static_cast<char>(*next++);
    } else if (value.kind == kList) {
      while (count--) value.items.push_back(read(next, loans));
    } else if (value.kind == kTensor) {
      Shape shape(next, next + count);
      auto dtype = static_cast<paddle::DataType>(next[count]);
      auto lent = reinterpret_cast<void*>(static_cast<intptr_t>(next[count + 1]));
      loans.push_back(std::make_shared<Memory>(count_of(shape) * SizeOf(dtype), lent));
      value.tensor = paddle::Tensor(shape, dtype, loans.back());
      next += count + 2;
    }
    return value;
  }

 private:
  void require(bool holds, const char* wanted) const {
    if (!holds) fail("a function takes ", wanted, " where the op declares something else");
  }
  template <class T, std::enable_if_t<std::is_arithmetic_v<T>, int> = 0>
  void into(T& number) const {
    require(kind >= kBool && kind <= kReal, "a number");
    number = kind == kReal ? static_cast<T>(bits_as<double>(word)) : static_cast<T>(word);
  }
  void into(paddle::DataType& dtype) const {
    require(kind == kType, "a type");
    dtype = static_cast<paddle::DataType>(word);
  }
  void into(std::string& string) const {
    require(kind == kText, "a string");
    string = text;
  }
  void into(paddle::Tensor& result) const {
    require(kind == kTensor || kind == kNone, "a tensor");
    result = tensor;
  }
  template <class T>
  void into(std::vector<T>& list) const {
    require(kind == kList || kind == kNone, "a vector");
    for (const Value& item : items) list.push_back(item.as<T>());
  }
  template <class T>
  void into(paddle::optional<T>& maybe) const {
    if (kind != kNone) maybe = as<T>();
  }
};

// yuloh's function that runs one of its ops. It gives its answer to `yuloh_answer`, with `slot`.
using Host = void (*)(const int64_t* request, void* slot);
inline Host host = nullptr;

template <class... Arguments>
Value ask(const char* op, const Arguments&... arguments) {
  if (!host) fail(op, " cannot run while the library loads");
  Value request = Value::list(op, Value::list(arguments...)), answer(std::string(op) + " was interrupted", Value::kError);
  Words words;
  request.write(words);
  host(words.data(), &answer);
  if (answer.kind == Value::kError) fail(answer.text);
  return answer;
}

}  // namespace yuloh
