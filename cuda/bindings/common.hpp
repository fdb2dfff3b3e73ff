// What the bindings share: checked access to device arrays, through __cuda_array_interface__.
//
// Shapes, types and strides are checked here. What the arrays hold is on the device, so the Python
// back end checks sparse indices before it passes them.
#pragma once

#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <initializer_list>
#include <stdexcept>
#include <string>
#include <type_traits>
#include <vector>

#include "tables.hpp"

namespace pufast::gpu::bindings {

namespace py = pybind11;

inline void require(bool condition, const char* message) {
  if (!condition) throw std::invalid_argument(message);
}

template <class T>
constexpr char kTypeCode[] = {'<', std::is_integral_v<T> ? 'i' : 'f', '0' + sizeof(T), '\0'};

/// A borrowed array on the device.
class DeviceArray {
 public:
  DeviceArray(py::handle array, const char* name);

  template <class T>
  bool holds() const {
    return type_ == kTypeCode<T>;
  }
  /// The length of an axis, which must exist.
  Index size(std::size_t axis) const;

  /// The data, if it is aligned, C-contiguous and of exactly this type and shape. Never converts.
  template <class T>
  T* as(std::initializer_list<Index> shape) const {
    return static_cast<T*>(
        contiguous(kTypeCode<std::remove_const_t<T>>, sizeof(T), shape, !std::is_const_v<T>));
  }
  /// The same, for floats or doubles.
  const void* reals(bool single, std::initializer_list<Index> shape) const {
    if (single) return as<const float>(shape);
    return as<const double>(shape);
  }
  /// A matrix of floats or doubles, with any strides.
  Dense dense() const;

 private:
  void* contiguous(const char* type, Index item, std::initializer_list<Index> shape,
                   bool written) const;

  std::string name_, type_;
  std::uintptr_t address_ = 0;
  bool read_only_ = false;
  std::vector<Index> shape_, strides_;  ///< no strides: C-contiguous
};

/// The data of a contiguous array, or null for None.
template <class T>
T* optional(py::handle array, const char* name, std::initializer_list<Index> shape) {
  return array.is_none() ? nullptr : DeviceArray(array, name).as<T>(shape);
}

/// From (values, indices, starts).
Lines lines_of(const py::tuple& arrays);

/// The context of one call, from (device number, stream handle, a function that allocates doubles).
///
/// Scratch arrays are released when the call returns, before the kernels have run. That is safe
/// with an allocator that, like CuPy's, reuses memory only for later work on the same stream.
class Call {
 public:
  explicit Call(const py::tuple& where);
  Call(const Call&) = delete;
  operator const Context&() const { return context_; }

 private:
  Context context_;
  py::list scratch_;
};

void bind_passes(py::module_& module);
void bind_kernels(py::module_& module);

}  // namespace pufast::gpu::bindings
