// What an op written in C++ includes. It is all inline: a library links against nothing of yuloh's.
#pragma once

// Sources rely on getting these from this header.
#include <algorithm>
#include <array>
#include <cassert>
#include <cmath>
#include <cstring>
#include <iostream>
#include <limits>
#include <map>
#include <numeric>
#include <set>
#include <unordered_map>
#include <unordered_set>

#include "../yuloh/api.h"
#include "../yuloh/registry.h"

#define PYBIND11_MODULE(name, module) \
  static_assert(false, "yuloh loads ops that PD_BUILD_OP defines, but no pybind11 module");
