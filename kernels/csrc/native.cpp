// Bindings. mammo_kernels.spatial validates shapes and allocates the outputs.
#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>

#include "jacobian.h"
#include "warp.h"

namespace py = pybind11;

template <typename T>
using Array = py::array_t<T, py::array::c_style>;

template <typename T>
Shape shape_of(const Array<T>& array) {
  return {array.shape(0), array.shape(1), int(array.shape(2)), int(array.shape(3))};
}

// Calls task(offset into the images, offset into the field, first pixel of the tile).
template <typename Task>
void for_each_tile(Shape s, int threads, Task task) {
  const int64_t tiles = (s.plane() + kTile - 1) / kTile;
  parallel_for(s.batch * tiles, threads, [&](int64_t i) {
    const int64_t b = i / tiles;
    task(b * s.channels * s.plane(), b * 2 * s.plane(), i % tiles * kTile);
  });
}

template <typename T>
void warp_forward(const Array<T>& images, const Array<T>& field, Array<T>& out, int threads) {
  const Shape s = shape_of(images);
  T* target = out.mutable_data();
  for_each_tile(s, threads, [&](int64_t image_at, int64_t field_at, int64_t first) {
    warp_tile(images.data() + image_at, field.data() + field_at, target + image_at, s, first);
  });
}

template <typename T>
void warp_field_gradient(const Array<T>& grad, const Array<T>& images, const Array<T>& field, Array<T>& out,
                         int threads) {
  const Shape s = shape_of(images);
  T* target = out.mutable_data();
  for_each_tile(s, threads, [&](int64_t image_at, int64_t field_at, int64_t first) {
    field_gradient_tile(grad.data() + image_at, images.data() + image_at, field.data() + field_at,
                        target + field_at, s, first);
  });
}

template <typename T>
void warp_image_gradient(const Array<T>& grad, const Array<T>& field, Array<T>& out, int threads) {
  const Shape s = shape_of(grad);
  const int64_t parts = s.batch % threads == 0 ? 1 : std::min<int64_t>(threads, s.channels);
  T* target = out.mutable_data();
  parallel_for(s.batch * parts, threads, [&](int64_t i) {
    const int64_t b = i / parts, part = i % parts;
    const int64_t start = s.channels * part / parts, stop = s.channels * (part + 1) / parts;
    const int64_t at = (b * s.channels + start) * s.plane();
    image_gradient_planes(grad.data() + at, field.data() + b * 2 * s.plane(), target + at, s, stop - start);
  });
}

template <typename T>
void jacobian_forward(const Array<T>& field, Array<T>& out, int threads) {
  const Shape s = shape_of(field);
  T* target = out.mutable_data();
  parallel_for(s.batch * (s.rows - 1), threads, [&](int64_t i) {
    const T* y = field.data() + i / (s.rows - 1) * 2 * s.plane() + i % (s.rows - 1) * s.columns;
    determinant_row(y, y + s.plane(), target + i * (s.columns - 1), s.columns);
  });
}

template <typename T>
void jacobian_gradient(const Array<T>& grad, const Array<T>& field, Array<T>& out, int threads) {
  const Shape s = shape_of(field);
  T* target = out.mutable_data();
  parallel_for(s.batch * s.rows, threads, [&](int64_t i) {
    const int64_t b = i / s.rows, row = i % s.rows, at = b * 2 * s.plane() + row * s.columns;
    determinant_gradient_row(grad.data() + b * (s.rows - 1) * (s.columns - 1), field.data() + at,
                             field.data() + at + s.plane(), target + at, target + at + s.plane(), int(row), s);
  });
}

template <typename T>
void bind(py::module_& m) {
  // A converted argument would be a copy, and the result would be written to that copy.
  const auto exact = [](const char* name) { return py::arg(name).noconvert(); };
  const auto grad = exact("grad"), images = exact("images"), field = exact("field"), out = exact("out");
  const py::arg threads("threads");
  const py::call_guard<py::gil_scoped_release> no_gil;
  m.def("warp_forward", warp_forward<T>, images, field, out, threads, no_gil);
  m.def("warp_field_gradient", warp_field_gradient<T>, grad, images, field, out, threads, no_gil);
  m.def("warp_image_gradient", warp_image_gradient<T>, grad, field, out, threads, no_gil);
  m.def("jacobian_forward", jacobian_forward<T>, field, out, threads, no_gil);
  m.def("jacobian_gradient", jacobian_gradient<T>, grad, field, out, threads, no_gil);
}

PYBIND11_MODULE(_native, m) {
  bind<float>(m);
  bind<double>(m);
}
