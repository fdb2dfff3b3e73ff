// What the bindings share: checked access to NumPy arrays, and running without the GIL.
#pragma once

#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <initializer_list>
#include <optional>
#include <stdexcept>
#include <string>

#include "isa.hpp"
#include "matrix.hpp"

namespace pufast::bindings {

namespace py = pybind11;

/// A matrix whose shape, type and indices were checked, with the arrays that it borrows.
struct CheckedMatrix {
  Matrix view;
  bool canonical = true;  ///< sparse: each row's indices rise strictly
  py::tuple owners;
};

inline void require(bool condition, const char* message) {
  if (!condition) throw std::invalid_argument(message);
}

/// The data of an aligned, C-contiguous array of T with exactly this shape. Never converts.
template <class T>
const T* input(const py::array& array, std::initializer_list<Index> shape, const char* name) {
  bool fits = py::isinstance<py::array_t<T, py::array::c_style>>(array) &&
              reinterpret_cast<std::uintptr_t>(array.data()) % alignof(T) == 0 &&
              array.ndim() == static_cast<py::ssize_t>(shape.size());
  for (std::size_t axis = 0; fits && axis < shape.size(); ++axis) {
    fits = array.shape(static_cast<py::ssize_t>(axis)) == shape.begin()[axis];
  }
  if (fits) return static_cast<const T*>(array.data());
  std::string wanted;
  for (Index size : shape) wanted += (wanted.empty() ? "" : ", ") + std::to_string(size);
  throw std::invalid_argument(std::string(name) + " must be an aligned, contiguous " +
                              std::string(py::str(py::dtype::of<T>())) + " array of shape (" +
                              wanted + ").");
}

/// Null for None.
template <class T>
const T* input(const std::optional<py::array>& array, std::initializer_list<Index> shape,
               const char* name) {
  return array ? input<T>(*array, shape, name) : nullptr;
}

template <class T>
T* output(const py::array& array, std::initializer_list<Index> shape, const char* name) {
  if (!array.writeable()) throw std::invalid_argument(std::string(name) + " must be writeable.");
  return const_cast<T*>(input<T>(array, shape, name));
}

/// Calls body(ctx, isa) without the GIL. Ctrl-C stops it at its next checkpoint.
template <class Body>
void run(int threads, const Body& body) {
  require(threads >= 1 && threads <= 4096, "threads must be between 1 and 4096.");
  const Context ctx{threads, [] {
                      const py::gil_scoped_acquire locked;
                      if (PyErr_CheckSignals() != 0) throw py::error_already_set();
                    }};
  const py::gil_scoped_release unlocked;
  with_isa([&](auto isa) { body(ctx, isa); });
}

void bind_matrix(py::module_& module);
void bind_passes(py::module_& module);
void bind_plateau(py::module_& module);
void bind_kernels(py::module_& module);
void bind_trees(py::module_& module);
void bind_bagged(py::module_& module);

}  // namespace pufast::bindings
