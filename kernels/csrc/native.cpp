// Bindings. mammo_kernels.spatial.cpp_backend checks shapes and layouts, and allocates the outputs.
#include <pybind11/pybind11.h>
#include <sys/mman.h>

#include "attention.h"
#include "gradients.h"
#include "jacobian.h"

namespace py = pybind11;

// A torch tensor, read through its Python methods so that one build serves every version of torch.
template <typename S>
View<S> view(py::handle tensor) {
  const py::tuple shape = tensor.attr("shape"), stride = tensor.attr("stride")();
  const auto of = [](const py::tuple& numbers, int i) { return numbers[i].cast<int64_t>(); };
  return {reinterpret_cast<S*>(tensor.attr("data_ptr")().cast<uintptr_t>()),
          of(shape, 0),
          of(shape, 1),
          of(shape, 2),
          of(shape, 3),
          of(stride, 0),
          of(stride, 1),
          of(stride, 2),
          of(shape, 3) == 1 ? 1 : of(stride, 3)};
}

// A new, dense result. Faulting in its pages one by one would take longer than computing it.
template <typename S>
View<S> result(py::handle tensor) {
  const View<S> out = view<S>(tensor);
#ifdef MADV_HUGEPAGE
  constexpr uintptr_t kHugePage = 2 << 20;
  const uintptr_t start = reinterpret_cast<uintptr_t>(out.data),
                  stop = start + tensor.attr("nbytes").cast<size_t>();
  const uintptr_t first = (start + kHugePage - 1) & -kHugePage, last = stop & -kHugePage;
  if (first < last) madvise(reinterpret_cast<void*>(first), last - first, MADV_HUGEPAGE);
#endif
  return out;
}

template <typename T, typename S>
Tiling<T> tiling(py::handle where, const py::tuple& rule, const View<S>& samples) {
  const auto flag = [&](int i) { return rule[i].cast<bool>(); };
  const auto number = [&](int i) { return rule[i].cast<double>(); };
  return {view<const T>(where),
          {flag(0), flag(1), flag(2), flag(3), flag(4), {number(5), number(6)}, {number(7), number(8)}},
          int(samples.rows),
          int(samples.columns)};
}

Weights weights(const py::tuple& given) {
  const auto number = [&](int i) { return given.empty() ? 0 : given[i].cast<double>(); };
  return {number(0), number(1), number(2), number(3)};
}

// Calls task<S>() with the type that the tensor's elements are stored as.
template <bool kBfloat16, typename Task>
void with_type(py::handle tensor, Task task) {
  const int bytes = tensor.attr("itemsize").cast<int>();
  if constexpr (kBfloat16)
    if (bytes == 2) return task.template operator()<Bfloat16>();
  bytes == 8 ? task.template operator()<double>() : task.template operator()<float>();
}

template <typename Kernel, typename... Arguments>
void without_gil(Kernel kernel, Arguments... arguments) {
  const py::gil_scoped_release released;
  kernel(arguments...);
}

using Tensor = py::handle;

PYBIND11_MODULE(MODULE, m) {
  m.attr("TILE") = kTile;
  m.attr("WINDOWS_IN_PART") = kWindowsInPart;
  m.def("sample", [](Tensor images, Tensor where, py::tuple rule, Tensor out, int threads) {
    with_type<true>(images, [&]<typename S, typename T = Real<S>>() {
      const auto to = result<S>(out);
      without_gil(sample<S, T>, view<const S>(images), tiling<T>(where, rule, to), to, threads);
    });
  });
  m.def("sample_gradients", [](Tensor grad, Tensor images, Tensor where, py::tuple rule, Tensor by_images,
                               Tensor by_where, int threads) {
    with_type<true>(grad, [&]<typename S, typename T = Real<S>>() {
      const auto g = view<const S>(grad);
      without_gil(sample_gradients<S, T>, g, view<const S>(images), tiling<T>(where, rule, g),
                  result<T>(by_images), result<T>(by_where), threads);
    });
  });
  m.def("attention", [](Tensor qkv, Tensor bias, Tensor zones, Tensor out, int threads) {
    with_type<true>(qkv, [&]<typename S, typename T = Real<S>>() {
      without_gil(attention<S, T>, view<const S>(qkv), view<const T>(bias), view<const int32_t>(zones),
                  result<S>(out), threads);
    });
  });
  m.def("attention_gradients", [](Tensor grad, Tensor qkv, Tensor bias, Tensor zones, Tensor by_qkv,
                                  Tensor by_bias, int threads) {
    with_type<true>(qkv, [&]<typename S, typename T = Real<S>>() {
      without_gil(attention_gradients<S, T>, view<const S>(grad), view<const S>(qkv), view<const T>(bias),
                  view<const int32_t>(zones), result<S>(by_qkv), view<T>(by_bias), threads);
    });
  });
  m.def("determinants", [](Tensor field, Tensor out, int threads) {
    with_type<false>(field, [&]<typename T>() {
      without_gil(determinants<T>, view<const T>(field), result<T>(out), threads);
    });
  });
  m.def("penalty", [](Tensor field, py::tuple by, Tensor out, int threads) {
    with_type<false>(field, [&]<typename T>() {
      without_gil(penalty<T>, view<const T>(field), weights(by), result<T>(out), threads);
    });
  });
  m.def("field_gradient", [](Tensor grad, Tensor field, py::tuple by, Tensor out, int threads) {
    with_type<false>(field, [&]<typename T>() {
      without_gil(by.empty() ? field_gradient<false, T> : field_gradient<true, T>, view<const T>(grad),
                  view<const T>(field), weights(by), result<T>(out), threads);
    });
  });
}
