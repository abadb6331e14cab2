// Bindings. mammo_kernels.spatial.cpp_backend checks shapes and layouts, and allocates the outputs.
#include <pybind11/pybind11.h>
#include <sys/mman.h>

#include <tuple>

#include "attention.h"
#include "gradients.h"
#include "jacobian.h"

namespace py = pybind11;

// A 4D torch tensor on the CPU, read through its Python methods so that one build serves every torch.
using Tensor = py::handle;

// The tensor's memory, whose elements must be stored as S.
template <typename S>
View<S> view(Tensor tensor) {
  const py::tuple shape = tensor.attr("shape");
  const py::tuple strides = tensor.attr("stride")();
  const auto size = [&](int axis) { return shape[axis].cast<int64_t>(); };
  const auto stride = [&](int axis) { return strides[axis].cast<int64_t>(); };
  return {.data = reinterpret_cast<S*>(tensor.attr("data_ptr")().cast<uintptr_t>()),
          .batch = size(0),
          .channels = size(1),
          .rows = size(2),
          .columns = size(3),
          .image_stride = stride(0),
          .channel_stride = stride(1),
          .row_stride = stride(2),
          .column_stride = size(3) == 1 ? 1 : stride(3)};  // A single column counts as planar.
}

// The view of a new, dense result. Faulting in its pages one by one would take longer than computing it.
template <typename S>
View<S> result(Tensor tensor) {
  const View<S> out = view<S>(tensor);
#ifdef MADV_HUGEPAGE
  constexpr uintptr_t kHugePage = 2 << 20;
  const uintptr_t start = reinterpret_cast<uintptr_t>(out.data);
  const uintptr_t stop = start + tensor.attr("nbytes").cast<size_t>();
  const uintptr_t pages_start = (start + kHugePage - 1) / kHugePage * kHugePage;
  const uintptr_t pages_stop = stop / kHugePage * kHugePage;
  if (pages_start < pages_stop)
    madvise(reinterpret_cast<void*>(pages_start), pages_stop - pages_start, MADV_HUGEPAGE);
#endif
  return out;
}

// Reads a mammo_kernels.spatial.rule.Rule, by position: looking up names would slow small calls.
Rule read_rule(py::handle rule) {
  const auto [affine, relative, swapped, nearest, border, row_scale, column_scale, row_offset,
              column_offset] =
      rule.cast<std::tuple<bool, bool, bool, bool, bool, double, double, double, double>>();
  return {affine, relative, swapped, nearest, border, {row_scale, column_scale}, {row_offset, column_offset}};
}

// Reads a mammo_kernels.spatial.rule.Weights, likewise.
Weights read_weights(py::handle weights) {
  const auto [down, right, area, folded] = weights.cast<std::tuple<double, double, double, double>>();
  return {down, right, area, folded};
}

// The tiling of the grid that `samples` lies on.
template <typename T, typename S>
Tiling<T> tiling(Tensor where, py::handle rule, const View<S>& samples) {
  return {view<const T>(where), read_rule(rule), int(samples.rows), int(samples.columns)};
}

// Calls task<T>() with the type of the tensor's elements, which must be float or double.
template <typename Task>
void with_real_type(Tensor tensor, Task task) {
  if (tensor.attr("itemsize").cast<size_t>() == sizeof(double))
    task.template operator()<double>();
  else
    task.template operator()<float>();
}

// The same, for a tensor that may also be bfloat16, but not float16.
template <typename Task>
void with_stored_type(Tensor tensor, Task task) {
  if (tensor.attr("itemsize").cast<size_t>() == sizeof(Bfloat16))
    task.template operator()<Bfloat16>();
  else
    with_real_type(tensor, task);
}

// Calls kernel(arguments...) while other Python threads run. No argument may be a Python object.
template <typename Kernel, typename... Arguments>
void without_gil(Kernel kernel, Arguments... arguments) {
  const py::gil_scoped_release released;
  kernel(arguments...);
}

// mammo_kernels.spatial.backends.Kernels describes these functions.
PYBIND11_MODULE(MODULE, m) {
  m.attr("TILE") = kTile;
  m.attr("WINDOWS_IN_PART") = kWindowsInPart;

  m.def("sample", [](Tensor images, Tensor where, py::handle rule, Tensor out, int threads) {
    with_stored_type(images, [&]<typename S, typename T = Real<S>>() {
      const auto samples = result<S>(out);
      without_gil(sample<S, T>, view<const S>(images), tiling<T>(where, rule, samples), samples, threads);
    });
  });
  m.def("sample_gradients", [](Tensor grad, Tensor images, Tensor where, py::handle rule, Tensor by_images,
                               Tensor by_where, int threads) {
    with_stored_type(grad, [&]<typename S, typename T = Real<S>>() {
      const auto upstream = view<const S>(grad);
      without_gil(sample_gradients<S, T>, upstream, view<const S>(images), tiling<T>(where, rule, upstream),
                  result<T>(by_images), result<T>(by_where), threads);
    });
  });

  m.def("attention", [](Tensor qkv, Tensor bias, Tensor zones, Tensor out, int threads) {
    with_stored_type(qkv, [&]<typename S, typename T = Real<S>>() {
      without_gil(attention<S, T>, view<const S>(qkv), view<const T>(bias), view<const int32_t>(zones),
                  result<S>(out), threads);
    });
  });
  m.def("attention_gradients", [](Tensor grad, Tensor qkv, Tensor bias, Tensor zones, Tensor by_qkv,
                                  Tensor by_bias, int threads) {
    with_stored_type(qkv, [&]<typename S, typename T = Real<S>>() {
      without_gil(attention_gradients<S, T>, view<const S>(grad), view<const S>(qkv), view<const T>(bias),
                  view<const int32_t>(zones), result<S>(by_qkv), view<T>(by_bias), threads);
    });
  });

  m.def("determinants", [](Tensor field, Tensor out, int threads) {
    with_real_type(field, [&]<typename T>() {
      without_gil(determinants<T>, view<const T>(field), result<T>(out), threads);
    });
  });
  m.def("determinants_gradient", [](Tensor grad, Tensor field, Tensor by_field, int threads) {
    with_real_type(field, [&]<typename T>() {
      without_gil(field_gradient</*kPenalty=*/false, T>, view<const T>(grad), view<const T>(field), Weights{},
                  result<T>(by_field), threads);
    });
  });

  m.def("penalty", [](Tensor field, py::handle weights, Tensor out, int threads) {
    with_real_type(field, [&]<typename T>() {
      without_gil(penalty<T>, view<const T>(field), read_weights(weights), result<T>(out), threads);
    });
  });
  m.def("penalty_gradient", [](Tensor grad, Tensor field, py::handle weights, Tensor by_field, int threads) {
    with_real_type(field, [&]<typename T>() {
      without_gil(field_gradient</*kPenalty=*/true, T>, view<const T>(grad), view<const T>(field),
                  read_weights(weights), result<T>(by_field), threads);
    });
  });
}
