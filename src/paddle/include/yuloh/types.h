// Errors, element types and places.
#pragma once

#include <cstdint>
#include <cstring>
#include <optional>
#include <sstream>
#include <stdexcept>
#include <string>
#include <type_traits>

namespace yuloh {

template <class... Parts>
[[noreturn]] void fail(const Parts&... parts) {
  std::ostringstream text;
  ((text << parts), ...);
  throw std::runtime_error(text.str());
}

template <class... Parts>
[[noreturn]] void fail_at(const char* file, int line, const char* otherwise, const Parts&... parts) {
  fail(sizeof...(parts) ? "" : otherwise, parts..., " (", file, ":", line, ")");
}

template <class To, class From>
To bits_as(From from) {
  To to;
  std::memcpy(&to, &from, sizeof to);
  return to;
}

// A float of 16 bits. Arithmetic is in float, rounded to the nearest even after each step.
template <int kFractionBits>
struct Half {
  uint16_t x;

  Half() = default;
  template <class T, class = std::enable_if_t<std::is_arithmetic_v<T>>>
  explicit Half(T value) : x(rounded(static_cast<float>(value))) {}
  template <class T, class = std::enable_if_t<std::is_arithmetic_v<T>>>
  Half& operator=(T value) {
    return *this = Half(value);
  }

  operator float() const {
    if (kFractionBits == 7) return bits_as<float>(uint32_t{x} << 16);
    uint32_t sign = uint32_t{x} >> 15 << 31, size = x & 0x7FFF;
    if (size >= 0x7C00) return bits_as<float>(sign | 0x7F800000 | size << 13);
    float value = size < 0x400 ? size / 16777216.0f : bits_as<float>((size << 13) + (112 << 23));
    return sign ? -value : value;
  }

#define YULOH_ARITHMETIC(op)                                                       \
  friend Half operator op(Half a, Half b) { return Half(float(a) op float(b)); } \
  Half& operator op##=(Half other) { return *this = *this op other; }
  YULOH_ARITHMETIC(+) YULOH_ARITHMETIC(-) YULOH_ARITHMETIC(*) YULOH_ARITHMETIC(/)
#undef YULOH_ARITHMETIC
  Half operator-() const { return Half(-float(*this)); }

 private:
  static uint16_t rounded(float value) {
    uint32_t bits = bits_as<uint32_t>(value), sign = bits >> 31 << 15, size = bits & 0x7FFFFFFF;
    if (size > 0x7F800000) return 0x7FFF;
    if (kFractionBits == 7) return static_cast<uint16_t>((bits + 0x7FFF + (bits >> 16 & 1)) >> 16);
    if (size >= 0x47800000) return static_cast<uint16_t>(sign | 0x7C00);
    // Beside a half, a float's last place is the least subnormal number, so the addition does the rounding.
    if (size < 0x38800000) return static_cast<uint16_t>(sign | bits_as<uint32_t>(bits_as<float>(size) + 0.5f));
    return static_cast<uint16_t>(sign | (size - (112 << 23) + 0xFFF + (size >> 13 & 1)) >> 13);
  }
};

template <class T>
struct Complex {
  T real, imag;

  Complex() = default;
  Complex(T real, T imag = 0) : real(real), imag(imag) {}

  friend Complex operator+(Complex a, Complex b) { return {a.real + b.real, a.imag + b.imag}; }
  friend Complex operator-(Complex a, Complex b) { return {a.real - b.real, a.imag - b.imag}; }
  friend Complex operator*(Complex a, Complex b) {
    return {a.real * b.real - a.imag * b.imag, a.real * b.imag + a.imag * b.real};
  }
  friend Complex operator/(Complex a, Complex b) {
    T square = b.real * b.real + b.imag * b.imag;
    return a * Complex(b.real / square, -b.imag / square);
  }
  friend bool operator==(Complex a, Complex b) { return a.real == b.real && a.imag == b.imag; }
  friend bool operator!=(Complex a, Complex b) { return !(a == b); }
  Complex operator-() const { return {-real, -imag}; }
  Complex& operator+=(Complex other) { return *this = *this + other; }
  Complex& operator-=(Complex other) { return *this = *this - other; }
  Complex& operator*=(Complex other) { return *this = *this * other; }
  Complex& operator/=(Complex other) { return *this = *this / other; }
};

struct Float8E4M3 {
  uint8_t x;
};
struct Float8E5M2 {
  uint8_t x;
};

}  // namespace yuloh

#define PD_THROW(...) ::yuloh::fail_at(__FILE__, __LINE__, "the op has failed", ##__VA_ARGS__)
#define PD_CHECK(condition, ...)                                                                           \
  do {                                                                                                     \
    if (!(condition)) ::yuloh::fail_at(__FILE__, __LINE__, "this does not hold: " #condition, ##__VA_ARGS__); \
  } while (0)

namespace paddle {

using float16 = yuloh::Half<10>;
using bfloat16 = yuloh::Half<7>;
using complex64 = yuloh::Complex<float>;
using complex128 = yuloh::Complex<double>;
using float8_e4m3fn = yuloh::Float8E4M3;
using float8_e5m2 = yuloh::Float8E5M2;

// The codes are those of `yuloh.core.dtypes`.
#define YULOH_TYPES(row)                                                                                       \
  row(BOOL, 1, bool) row(UINT8, 2, uint8_t) row(INT8, 3, int8_t) row(INT16, 5, int16_t) row(UINT32, 6, uint32_t) \
  row(INT32, 7, int32_t) row(UINT64, 8, uint64_t) row(INT64, 9, int64_t) row(FLOAT32, 10, float)                 \
  row(FLOAT64, 11, double) row(COMPLEX64, 12, complex64) row(COMPLEX128, 13, complex128)                         \
  row(FLOAT16, 15, float16) row(BFLOAT16, 16, bfloat16) row(FLOAT8_E4M3FN, 17, float8_e4m3fn)                    \
  row(FLOAT8_E5M2, 18, float8_e5m2)

#define YULOH_ROW(name, code, type) name = code,
enum class DataType { UNDEFINED = 0, YULOH_TYPES(YULOH_ROW) };
#undef YULOH_ROW

template <class T>
struct CppTypeToDataType;
template <DataType>
struct DataTypeToCppType;
#define YULOH_ROW(name, code, element)                           \
  template <>                                                    \
  struct CppTypeToDataType<element> {                            \
    static constexpr DataType Type() { return DataType::name; } \
  };                                                             \
  template <>                                                    \
  struct DataTypeToCppType<DataType::name> {                     \
    using type = element;                                        \
  };
YULOH_TYPES(YULOH_ROW)
#undef YULOH_ROW

inline size_t SizeOf(DataType dtype) {
#define YULOH_ROW(name, code, type) \
  if (dtype == DataType::name) return sizeof(type);
  YULOH_TYPES(YULOH_ROW)
#undef YULOH_ROW
  return 0;
}

inline std::string DataTypeToString(DataType dtype) {
  std::string text = "UNDEFINED";
#define YULOH_ROW(name, code, type) \
  if (dtype == DataType::name) text = #name;
  YULOH_TYPES(YULOH_ROW)
#undef YULOH_ROW
  for (char& letter : text) letter |= letter == '_' ? 0 : 0x20;
  return text;
}

inline std::ostream& operator<<(std::ostream& stream, DataType dtype) { return stream << DataTypeToString(dtype); }

enum class AllocationType { UNDEFINED, CPU, GPU, GPUPINNED, XPU };
enum class PlaceType { kUNK, kCPU, kGPU };

class Place {
 public:
  Place() = default;
  Place(PlaceType type) : type_(static_cast<AllocationType>(type)) {}
  explicit Place(AllocationType type, int device = 0) : type_(type), device_(device) {}

  AllocationType GetType() const { return type_; }
  int GetDeviceId() const { return device_; }
  friend bool operator==(const Place& a, const Place& b) { return a.type_ == b.type_ && a.device_ == b.device_; }
  friend bool operator!=(const Place& a, const Place& b) { return !(a == b); }

 private:
  AllocationType type_ = AllocationType::UNDEFINED;
  int device_ = 0;
};

struct CPUPlace : Place {
  CPUPlace() : Place(AllocationType::CPU) {}
};
struct GPUPlace : Place {
  explicit GPUPlace(int device = 0) : Place(AllocationType::GPU, device) {}
};

// With the members that Paddle's has from Boost.
template <class T>
struct optional : std::optional<T> {
  using std::optional<T>::optional;

  T& get() { return this->value(); }
  const T& get() const { return this->value(); }
  T* get_ptr() { return *this ? &**this : nullptr; }
  const T* get_ptr() const { return *this ? &**this : nullptr; }
  bool is_initialized() const { return this->has_value(); }
};
inline constexpr std::nullopt_t none = std::nullopt;

template <class T>
optional<T> make_optional(const T& value) {
  return value;
}

}  // namespace paddle

// Each runs its last argument, a lambda, with `data_t` as the type of the elements.
#define YULOH_CASE(name, ...)                                                            \
  case ::paddle::DataType::name: {                                                       \
    using data_t = typename ::paddle::DataTypeToCppType<::paddle::DataType::name>::type; \
    __VA_ARGS__();                                                                       \
    break;                                                                               \
  }
#define YULOH_SWITCH(dtype, name, ...)                             \
  [&] {                                                            \
    switch (dtype) {                                               \
      __VA_ARGS__                                                  \
      default:                                                     \
        PD_THROW(name, " has no kernel for the type ", (dtype)); \
    }                                                              \
  }()
#define YULOH_FLOATS(...) YULOH_CASE(FLOAT32, __VA_ARGS__) YULOH_CASE(FLOAT64, __VA_ARGS__)
#define YULOH_COMPLEX(...) YULOH_CASE(COMPLEX64, __VA_ARGS__) YULOH_CASE(COMPLEX128, __VA_ARGS__)
#define YULOH_INTEGERS(...)                                                                     \
  YULOH_CASE(INT8, __VA_ARGS__) YULOH_CASE(UINT8, __VA_ARGS__) YULOH_CASE(INT16, __VA_ARGS__) \
  YULOH_CASE(INT32, __VA_ARGS__) YULOH_CASE(INT64, __VA_ARGS__)

#define PD_DISPATCH_FLOATING_TYPES(dtype, name, ...) YULOH_SWITCH(dtype, name, YULOH_FLOATS(__VA_ARGS__))
#define PD_DISPATCH_INTEGRAL_TYPES(dtype, name, ...) YULOH_SWITCH(dtype, name, YULOH_INTEGERS(__VA_ARGS__))
#define PD_DISPATCH_COMPLEX_TYPES(dtype, name, ...) YULOH_SWITCH(dtype, name, YULOH_COMPLEX(__VA_ARGS__))
#define PD_DISPATCH_FLOATING_AND_HALF_TYPES(dtype, name, ...) \
  YULOH_SWITCH(dtype, name, YULOH_FLOATS(__VA_ARGS__) YULOH_CASE(FLOAT16, __VA_ARGS__))
#define PD_DISPATCH_FLOATING_AND_INTEGRAL_TYPES(dtype, name, ...) \
  YULOH_SWITCH(dtype, name, YULOH_FLOATS(__VA_ARGS__) YULOH_INTEGERS(__VA_ARGS__))
#define PD_DISPATCH_FLOATING_AND_COMPLEX_TYPES(dtype, name, ...) \
  YULOH_SWITCH(dtype, name, YULOH_FLOATS(__VA_ARGS__) YULOH_COMPLEX(__VA_ARGS__))
#define PD_DISPATCH_FLOATING_AND_INTEGRAL_AND_COMPLEX_TYPES(dtype, name, ...) \
  YULOH_SWITCH(dtype, name, YULOH_FLOATS(__VA_ARGS__) YULOH_INTEGERS(__VA_ARGS__) YULOH_COMPLEX(__VA_ARGS__))
#define PD_VISIT_FLOATING_TYPES PD_DISPATCH_FLOATING_TYPES
#define PD_VISIT_INTEGRAL_TYPES PD_DISPATCH_INTEGRAL_TYPES
#define PD_VISIT_COMPLEX_TYPES PD_DISPATCH_COMPLEX_TYPES
#define PD_VISIT_FLOATING_AND_HALF_TYPES PD_DISPATCH_FLOATING_AND_HALF_TYPES
#define PD_VISIT_FLOATING_AND_INTEGRAL_TYPES PD_DISPATCH_FLOATING_AND_INTEGRAL_TYPES
#define PD_VISIT_FLOATING_AND_COMPLEX_TYPES PD_DISPATCH_FLOATING_AND_COMPLEX_TYPES
#define PD_VISIT_FLOATING_AND_INTEGRAL_AND_COMPLEX_TYPES PD_DISPATCH_FLOATING_AND_INTEGRAL_AND_COMPLEX_TYPES
