// Defining an op, and the C functions through which yuloh finds and runs it.
#pragma once

#include <deque>
#include <functional>
#include <tuple>
#include <unordered_map>
#include <utility>

#include "messages.h"

namespace yuloh {

using Function = std::function<Value(const std::vector<Value>&)>;

template <class T>
struct Parameter {
  std::decay_t<T> held;

  explicit Parameter(const Value& given) : held(given.as<std::decay_t<T>>()) {}
  auto& get() { return held; }
  Value after() const {
    if constexpr (std::is_same_v<T, std::decay_t<T>&>) return held;
    return {};
  }
};

template <>
struct Parameter<paddle::Tensor*> {
  paddle::Tensor held;

  explicit Parameter(const Value& given) : held(given.kind == Value::kTensor ? given.tensor : paddle::Tensor(paddle::CPUPlace())) {}
  paddle::Tensor* get() { return &held; }
  Value after() const { return held; }
};

template <class Result, class... Parameters, size_t... kPositions>
Value invoke(Result (*function)(Parameters...), const std::vector<Value>& given, std::index_sequence<kPositions...>) {
  if (given.size() < sizeof...(Parameters)) fail("a function takes more arguments than the op declares");
  std::tuple<Parameter<Parameters>...> parameters{Parameter<Parameters>(given[kPositions])...};
  Value returned;
  if constexpr (std::is_void_v<Result>) {
    function(std::get<kPositions>(parameters).get()...);
  } else {
    returned = function(std::get<kPositions>(parameters).get()...);
  }
  return Value::list(returned, Value::list(std::get<kPositions>(parameters).after()...));
}

// It takes as many of the arguments as it has parameters, and gives its result with those that it may have changed.
template <class Result, class... Parameters>
Function adapt(Result (*function)(Parameters...)) {
  return [function](const std::vector<Value>& given) {
    return yuloh::invoke(function, given, std::index_sequence_for<Parameters...>());
  };
}

struct Definition {
  std::string name;
  int order;  // of differentiation
  std::vector<std::string> inputs, outputs, attrs;
  std::vector<std::vector<std::string>> in_place;
  Function functions[3];  // the kernel, then what infers shapes and types

  Definition& Inputs(const std::vector<std::string>& names) { return inputs = names, *this; }
  Definition& Outputs(const std::vector<std::string>& names) { return outputs = names, *this; }
  Definition& Attrs(const std::vector<std::string>& declarations) { return attrs = declarations, *this; }
  Definition& SetKernelFn(Function function) { return functions[0] = function, *this; }
  Definition& SetInferShapeFn(Function function) { return functions[1] = function, *this; }
  Definition& SetInferDtypeFn(Function function) { return functions[2] = function, *this; }
  Definition& SetInplaceMap(const std::unordered_map<std::string, std::string>& pairs) {
    for (const auto& [input, output] : pairs) in_place.push_back(std::vector<std::string>{input, output});
    return *this;
  }
};

inline std::deque<Definition>& definitions() {
  static std::deque<Definition> all;
  return all;
}

inline Definition& define(const char* name, int order) { return definitions().emplace_back(Definition{name, order}); }

// A request is none, which asks for the definitions, or a list: a definition's number, a function's, and the arguments.
inline Value serve(const Value& request) {
  if (request.kind == Value::kList) {
    return definitions()[request.items[0].word].functions[request.items[1].word](request.items[2].items);
  }
  Value all = Value::list();
  for (const Definition& op : definitions()) {
    Value has = Value::list(bool(op.functions[0]), bool(op.functions[1]), bool(op.functions[2]));
    all.items.push_back(Value::list(op.name, op.order, op.inputs, op.outputs, op.attrs, op.in_place, has));
  }
  return all;
}

struct Reply {
  const int64_t* start;  // which yuloh reads
  Words words;
  Value value;
  Loans loans;
};

}  // namespace yuloh

#ifdef _WIN32
#define YULOH_EXPORT extern "C" __declspec(dllexport) inline
#else
#define YULOH_EXPORT extern "C" __attribute__((visibility("default"), used)) inline
#endif

// The request's tensors must live until the reply is given to `yuloh_free_1`. The number is this interface's version.
YULOH_EXPORT yuloh::Reply* yuloh_call_1(const int64_t* request, yuloh::Host host) {
  auto* reply = new yuloh::Reply();
  yuloh::host = host;
  try {
    reply->value = yuloh::serve(yuloh::Value::read(request, reply->loans));
  } catch (const std::exception& error) {
    reply->value = yuloh::Value(error.what(), yuloh::Value::kError);
  } catch (...) {
    reply->value = yuloh::Value("it has thrown something that is no std::exception", yuloh::Value::kError);
  }
  reply->value.write(reply->words);
  reply->start = reply->words.data();
  return reply;
}

YULOH_EXPORT void yuloh_free_1(yuloh::Reply* reply) {
  reply->value = {};
  for (auto& loan : reply->loans) {
    if (loan.use_count() > 1) loan->own();  // the kernel has kept that tensor
  }
  delete reply;
}

YULOH_EXPORT void yuloh_answer_1(yuloh::Value* slot, const int64_t* answer) {
  try {
    yuloh::Loans loans;
    yuloh::Value value = yuloh::Value::read(answer, loans);
    for (auto& loan : loans) loan->own();
    *slot = value;
  } catch (const std::exception& error) {
    *slot = yuloh::Value(error.what(), yuloh::Value::kError);
  }
}

namespace paddle {

inline std::string Grad(const std::string& name) { return name + "@GRAD"; }
inline std::string Vec(const std::string& name) { return name + "@VECTOR"; }
inline std::string Optional(const std::string& name) { return name + "@OPTIONAL"; }
inline std::string New(const std::string& name) { return name + "@NEW"; }

}  // namespace paddle

#define YULOH_DEFINE(name, order) [[maybe_unused]] static auto& yuloh_op_##order##name = ::yuloh::define(#name, order)
#define PD_BUILD_OP(name) YULOH_DEFINE(name, 0)
#define PD_BUILD_GRAD_OP(name) YULOH_DEFINE(name, 1)
#define PD_BUILD_DOUBLE_GRAD_OP(name) YULOH_DEFINE(name, 2)
#define PD_KERNEL(...) ::yuloh::adapt(&__VA_ARGS__)
#define PD_INFER_SHAPE PD_KERNEL
#define PD_INFER_DTYPE PD_KERNEL
