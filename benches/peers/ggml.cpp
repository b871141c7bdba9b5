// ggml's Vulkan backend on one workload. README.md has the output format.
//
// A sample is: build the graph, place its outputs with ggml's graph allocator (which keeps its
// buffer between graphs), compute, wait. The Vulkan backend is the only one linked and there is no
// scheduler, so nothing can fall back to the CPU.

#include <ggml-alloc.h>
#include <ggml-backend.h>
#include <ggml-vulkan.h>
#include <ggml.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cmath>
#include <cstdio>
#include <functional>
#include <map>
#include <numeric>
#include <random>
#include <string>
#include <vector>

namespace {

using Dims = std::array<int64_t, 4>; // Row-major, outermost first: the reverse of ggml's order.
using Floats = std::vector<float>;
using Ints = std::vector<int32_t>;
using Tensors = std::vector<ggml_tensor *>;
using Build = std::function<Tensors(ggml_context *)>;
using Clock = std::chrono::steady_clock;

constexpr size_t kMaxNodes = 2048;

ggml_backend_t backend;
ggml_gallocr_t allocator;
std::mt19937 rng(1);

// ---- Data and CPU references ----

int64_t count(Dims d) { return d[0] * d[1] * d[2] * d[3]; }

int64_t offset(Dims d, Dims at) { return ((at[0] * d[1] + at[1]) * d[2] + at[2]) * d[3] + at[3]; }

// Multiples of 1/1024 in (0, 1]: never zero, exact in f16, and sums of them are exact in f32.
Floats random_floats(int64_t n) {
  Floats v(n);
  for (float &x : v) x = float(rng() % 1024 + 1) / 1024;
  return v;
}

Ints random_indices(int64_t n, uint32_t bound) {
  Ints v(n);
  for (int32_t &x : v) x = rng() % bound;
  return v;
}

Ints distinct_indices(int64_t n, int32_t bound) {
  Ints v(bound);
  std::iota(v.begin(), v.end(), 0);
  std::shuffle(v.begin(), v.end(), rng);
  v.resize(n);
  return v;
}

template <class F> Floats tabulate(Dims d, F value_at) {
  Floats v;
  v.reserve(count(d));
  for (int64_t a = 0; a < d[0]; a++)
    for (int64_t b = 0; b < d[1]; b++)
      for (int64_t c = 0; c < d[2]; c++)
        for (int64_t e = 0; e < d[3]; e++) v.push_back(value_at(Dims{a, b, c, e}));
  return v;
}

// The window of `x` at `start`, zero outside `x`: a slice, a pad, or both.
Floats window(const Floats &x, Dims dims, Dims start, Dims size) {
  return tabulate(size, [&](Dims at) {
    for (int i = 0; i < 4; i++) {
      at[i] += start[i];
      if (at[i] < 0 || at[i] >= dims[i]) return 0.0f;
    }
    return x[offset(dims, at)];
  });
}

// ---- Device ----

// Inputs live until the process ends.
ggml_tensor *upload(ggml_type type, Dims d, const void *data) {
  ggml_context *ctx = ggml_init({ggml_tensor_overhead(), nullptr, true});
  ggml_tensor *t = ggml_new_tensor_4d(ctx, type, d[3], d[2], d[1], d[0]);
  GGML_ASSERT(ggml_backend_alloc_ctx_tensors(ctx, backend));
  ggml_backend_tensor_set(t, data, 0, ggml_nbytes(t));
  return t;
}

ggml_tensor *upload(Dims d, const Floats &v, ggml_type type = GGML_TYPE_F32) {
  if (type == GGML_TYPE_F32) return upload(type, d, v.data());
  std::vector<ggml_fp16_t> halves(v.size());
  ggml_fp32_to_fp16_row(v.data(), halves.data(), v.size());
  return upload(type, d, halves.data());
}

ggml_tensor *upload(Dims d, const Ints &v) { return upload(GGML_TYPE_I32, d, v.data()); }

void download(const ggml_tensor *t, Floats &into) {
  GGML_ASSERT(ggml_is_contiguous(t));
  const size_t at = into.size(), n = ggml_nelements(t);
  into.resize(at + n);
  if (t->type == GGML_TYPE_F32) return ggml_backend_tensor_get(t, &into[at], 0, ggml_nbytes(t));
  std::vector<char> stored(ggml_nbytes(t));
  ggml_backend_tensor_get(t, stored.data(), 0, stored.size());
  if (t->type == GGML_TYPE_I32) {
    std::copy_n(reinterpret_cast<const int32_t *>(stored.data()), n, &into[at]);
    return;
  }
  ggml_get_type_traits(t->type)->to_float(stored.data(), &into[at], n);
}

struct Unsupported {
  std::string op;
};

// Runs one sample and returns its milliseconds; then appends the outputs to `result`, if given.
double sample(const Build &build, Floats *result = nullptr) {
  static std::vector<char> arena(
      kMaxNodes * ggml_tensor_overhead() + ggml_graph_overhead_custom(kMaxNodes, false));
  const auto begin = Clock::now();
  ggml_context *ctx = ggml_init({arena.size(), arena.data(), true});
  ggml_cgraph *graph = ggml_new_graph_custom(ctx, kMaxNodes, false);
  const Tensors outputs = build(ctx);
  for (ggml_tensor *t : outputs) {
    ggml_set_output(t);
    ggml_build_forward_expand(graph, t);
  }
  for (int i = 0; result && i < ggml_graph_n_nodes(graph); i++) {
    const ggml_tensor *node = ggml_graph_node(graph, i);
    if (!ggml_backend_supports_op(backend, node))
      throw Unsupported{std::string(ggml_op_desc(node)) + " on " + ggml_type_name(node->type)};
  }
  GGML_ASSERT(ggml_gallocr_alloc_graph(allocator, graph));
  GGML_ASSERT(ggml_backend_graph_compute(backend, graph) == GGML_STATUS_SUCCESS);
  ggml_backend_synchronize(backend);
  const double ms = std::chrono::duration<double, std::milli>(Clock::now() - begin).count();
  if (result)
    for (ggml_tensor *t : outputs) download(t, *result);
  ggml_free(ctx);
  return ms;
}

// Each `unordered` neighbouring results may come in any order.
void measure(const char *how, Floats expected, const Build &build, size_t unordered = 0) {
  Floats result;
  try {
    sample(build, &result);
  } catch (const Unsupported &e) {
    std::printf("skip\t\tthe Vulkan backend does not support %s\n", e.op.c_str());
    return;
  }
  for (Floats *v : {&expected, &result})
    for (size_t at = 0; unordered && at < v->size(); at += unordered)
      std::sort(v->begin() + at, v->begin() + at + unordered);
  std::vector<double> ms(sample(build) > 500 ? 7 : 21);
  for (double &t : ms) t = sample(build);
  std::sort(ms.begin(), ms.end());
  std::printf("%s\t%f\t%s\n", result == expected ? "ok" : "wrong", ms[ms.size() / 2], how);
}

// ---- Workloads ----

ggml_tensor *slice_op(ggml_context *c, ggml_tensor *x, Dims dims, Dims start, Dims size) {
  return ggml_cont(c, ggml_view_4d(c, x, size[3], size[2], size[1], size[0], x->nb[1], x->nb[2],
                          x->nb[3], offset(dims, start) * x->nb[0]));
}

ggml_tensor *halo_op(ggml_context *c, ggml_tensor *x) {
  return ggml_pad_ext(c, x, 1, 1, 1, 1, 0, 0, 0, 0);
}

Floats halo(const Floats &x, Dims d) {
  return window(x, d, {0, 0, -1, -1}, {d[0], d[1], d[2] + 2, d[3] + 2});
}

void slice(Dims dims, Dims start, Dims size, ggml_type type = GGML_TYPE_F32) {
  const Floats data = random_floats(count(dims));
  ggml_tensor *x = upload(dims, data, type);
  measure("view + cont", window(data, dims, start, size),
      [&](ggml_context *c) { return Tensors{slice_op(c, x, dims, start, size)}; });
}

void pad_nchw() {
  const Dims dims{1, 64, 224, 224};
  const Floats data = random_floats(count(dims));
  ggml_tensor *x = upload(dims, data);
  measure("pad_ext", halo(data, dims), [&](ggml_context *c) { return Tensors{halo_op(c, x)}; });
}

void pad_u8() {
  std::puts("skip\t\tpad is f32 with value 0 only, and Vulkan has no copy of 1-byte types");
}

void gather_rows() {
  const Floats data = random_floats(32000 * 768);
  const Ints rows = random_indices(4096, 32000);
  ggml_tensor *x = upload({1, 1, 32000, 768}, data), *i = upload({1, 1, 1, 4096}, rows);
  measure("get_rows",
      tabulate({1, 1, 4096, 768}, [&](Dims at) { return data[rows[at[2]] * 768 + at[3]]; }),
      [&](ggml_context *c) { return Tensors{ggml_get_rows(c, x, i)}; });
}

void gather_points() {
  const int64_t n = 1 << 20, side = 2048;
  const Floats data = random_floats(side * side);
  const Ints pairs = random_indices(2 * n, side);
  ggml_tensor *x = upload({1, 1, side * side, 1}, data), *i = upload({1, 1, n, 2}, pairs);
  const Floats expected = tabulate(
      {1, 1, 1, n}, [&](Dims at) { return data[pairs[2 * at[3]] * side + pairs[2 * at[3] + 1]]; });
  // There is no integer arithmetic; flat indices below 2^24 are exact in f32.
  measure("no gather_nd: pairs flattened on the device, then get_rows on rows of one", expected,
      [&](ggml_context *c) {
        ggml_tensor *f = ggml_cast(c, i, GGML_TYPE_F32);
        auto column = [&](int k) {
          return ggml_cont_1d(c, ggml_view_2d(c, f, 1, n, f->nb[1], k * f->nb[0]), n);
        };
        ggml_tensor *flat = ggml_add(c, ggml_scale(c, column(0), side), column(1));
        return Tensors{ggml_get_rows(c, x, ggml_cast(c, flat, GGML_TYPE_I32))};
      });
}

void scatter_rows() {
  const Floats data = random_floats(16384 * 256), updates = random_floats(4096 * 256);
  const Ints rows = distinct_indices(4096, 16384);
  Floats expected = data;
  for (int r = 0; r < 4096; r++) std::copy_n(&updates[r * 256], 256, &expected[rows[r] * 256]);
  ggml_tensor *x = upload({1, 1, 16384, 256}, data), *u = upload({1, 1, 4096, 256}, updates);
  ggml_tensor *i = upload({1, 1, 1, 4096}, rows);
  measure("dup + set_rows", expected,
      [&](ggml_context *c) { return Tensors{ggml_set_rows(c, ggml_dup(c, x), u, i)}; });
}

void decode_rows(ggml_type type) {
  // Quantising is slow, so the table repeats its first rows.
  const int64_t made = 500, bytes = ggml_row_size(type, 768);
  std::vector<char> table(32000 * bytes);
  ggml_quantize_chunk(type, random_floats(made * 768).data(), table.data(), 0, made, 768, nullptr);
  for (size_t at = made * bytes; at < table.size(); at++) table[at] = table[at - made * bytes];
  const Ints rows = distinct_indices(4096, 32000);
  Floats expected(4096 * 768);
  for (int r = 0; r < 4096; r++)
    ggml_get_type_traits(type)->to_float(&table[rows[r] * bytes], &expected[r * 768], 768);
  ggml_tensor *x = upload(type, {1, 1, 32000, 768}, table.data()),
              *i = upload({1, 1, 1, 4096}, rows);
  measure("get_rows", expected, [&](ggml_context *c) { return Tensors{ggml_get_rows(c, x, i)}; });
}

// Whole numbers from `least` on, which each block has, so that its scale is 1 and nothing is
// rounded.
void encode_rows(ggml_type type, int least) {
  Floats values(4096 * 768), expected(8192 * 768);
  for (size_t at = 0; at < values.size(); at++)
    values[at] = least + (at % 32 ? int(rng() % (-2 * least)) : 0);
  const Ints rows = distinct_indices(4096, 8192);
  for (int r = 0; r < 4096; r++) std::copy_n(&values[r * 768], 768, &expected[rows[r] * 768]);
  const std::vector<char> zeros(8192 * ggml_row_size(type, 768));
  ggml_tensor *cache = upload(type, {1, 1, 8192, 768}, zeros.data());
  ggml_tensor *u = upload({1, 1, 4096, 768}, values), *i = upload({1, 1, 1, 4096}, rows);
  measure("set_rows", expected,
      [&](ggml_context *c) { return Tensors{ggml_set_rows(c, cache, u, i)}; });
}

void scatter_add(int64_t n, int64_t width, int64_t bins) {
  const Floats updates = random_floats(n * width);
  const Ints rows = random_indices(n, bins);
  Floats expected(bins * width);
  for (int64_t k = 0; k < n * width; k++)
    expected[rows[k / width] * width + k % width] += updates[k];
  ggml_tensor *u = upload({1, 1, n, width}, updates), *i = upload({1, 1, 1, n}, rows);
  measure("get_rows_back", expected, [&](ggml_context *c) {
    return Tensors{ggml_get_rows_back(c, u, i, ggml_new_tensor_2d(c, GGML_TYPE_F32, width, bins))};
  });
}

// No two of a row are equal, so that there is one right order.
void top_k(int64_t rows, int32_t width, int32_t k) {
  Floats data, expected(rows * k);
  for (int64_t r = 0; r < rows; r++) {
    const Ints ranks = distinct_indices(width, width);
    for (int32_t at = 0; at < width; at++) {
      data.push_back(float(width / 2 - ranks[at]) / 1024);
      if (ranks[at] < k) expected[r * k + ranks[at]] = at;
    }
  }
  ggml_tensor *x = upload({1, 1, rows, width}, data);
  if (k < width)
    measure(
        "top_k, whose results are in no order", expected,
        [&](ggml_context *c) { return Tensors{ggml_top_k(c, x, k)}; }, k);
  // A whole sort of a vocabulary takes far longer.
  if (k < width && width > 1024) return;
  measure("argsort", expected, [&](ggml_context *c) {
    ggml_tensor *order = ggml_argsort_top_k(c, x, k);
    return Tensors{k < width ? ggml_cont(c, order) : order};
  });
}

void cumsum() {
  const Ints counts = random_indices(256 * 4096, 256);
  const Floats data(counts.begin(), counts.end());
  Floats expected(data.size());
  for (size_t at = 0; at < data.size(); at += 4096)
    std::partial_sum(&data[at], &data[at] + 4096, &expected[at]);
  ggml_tensor *x = upload({1, 1, 256, 4096}, data);
  measure("cumsum, which takes only f32", expected,
      [&](ggml_context *c) { return Tensors{ggml_cumsum(c, x)}; });
}

void transpose_nhwc() {
  const Dims dims{1, 64, 224, 224};
  const Floats data = random_floats(count(dims));
  const Floats expected = tabulate({1, 224, 224, 64}, [&](Dims at) {
    return data[offset(dims, {0, at[3], at[1], at[2]})];
  });
  ggml_tensor *x = upload(dims, data);
  auto permuted = [&](ggml_context *c) { return ggml_permute(c, x, 1, 2, 0, 3); };
  // A destination of another shape makes ggml choose its plain strided copy.
  measure("permute + cont_1d (strided copy)", expected,
      [&](ggml_context *c) { return Tensors{ggml_cont_1d(c, permuted(c), count(dims))}; });
  measure("permute + cont (tiled shader)", expected,
      [&](ggml_context *c) { return Tensors{ggml_cont(c, permuted(c))}; });
}

void chain_window() {
  const Dims dims{1, 222, 222, 96};
  const Floats data = random_floats(count(dims));
  const Floats padded = window(data, dims, {0, 0, 0, 0}, {1, 224, 224, 96});
  // The last two of the five axes stay together, so four are enough.
  const Floats expected = tabulate({32, 32, 7, 672}, [&](Dims at) {
    return padded[offset({32, 7, 32, 672}, {at[0], at[2], at[1], at[3]})];
  });
  ggml_tensor *x = upload(dims, data);
  measure("pad, then permute + cont", expected, [&](ggml_context *c) {
    ggml_tensor *t = ggml_reshape_4d(c, ggml_pad(c, x, 0, 2, 2, 0), 672, 32, 7, 32);
    return Tensors{ggml_cont_3d(c, ggml_permute(c, t, 0, 2, 1, 3), 96, 49, 1024)};
  });
}

void small_ops() {
  const Dims dims{1, 1, 64, 64}, size{1, 1, 32, 32};
  auto start = [](int i) { return Dims{0, 0, i % 32, 7 * i % 32}; };
  const Floats data = random_floats(count(dims));
  Floats expected;
  for (int i = 0; i < 1000; i++)
    for (float v : window(data, dims, start(i), size)) expected.push_back(v);
  ggml_tensor *x = upload(dims, data);
  measure(
      "one graph of view + cont; ggml splits it into submissions", expected, [&](ggml_context *c) {
        Tensors outputs;
        for (int i = 0; i < 1000; i++) outputs.push_back(slice_op(c, x, dims, start(i), size));
        return outputs;
      });
}

void new_shapes() {
  double total = 0, first = 0;
  bool right = true;
  for (int i = 0; i < 100; i++) {
    const Dims dims{1, 8, 32 + i, 32 + i};
    const Floats data = random_floats(count(dims));
    ggml_tensor *x = upload(dims, data);
    Floats result;
    total += sample([&](ggml_context *c) { return Tensors{halo_op(c, x)}; }, &result);
    if (i == 0) first = total;
    right = right && result == halo(data, dims);
  }
  std::printf(
      "%s\t%f\tpad_ext; the first pad took %.0f ms\n", right ? "ok" : "wrong", total, first);
}

const std::map<std::string, void (*)()> kWorkloads = {
    {"slice_kv",
        [] {
          slice({1, 32, 2048, 128}, {0, 0, 512, 0}, {1, 32, 1024, 128}, GGML_TYPE_F16);
        }},
    {"slice_qkv",
        [] {
          slice({1, 1, 2048, 2304}, {0, 0, 0, 768}, {1, 1, 2048, 768});
        }},
    {"slice_crop",
        [] {
          slice({1, 64, 256, 256}, {0, 0, 17, 9}, {1, 64, 223, 223});
        }},
    {"slice_rgb",
        [] {
          slice({1, 1080, 1920, 4}, {0, 0, 0, 0}, {1, 1080, 1920, 3});
        }},
    {"pad_nchw", pad_nchw},
    {"pad_u8", pad_u8},
    {"gather_rows", gather_rows},
    {"gather_points", gather_points},
    {"scatter_rows", scatter_rows},
    {"scatter_sum", [] { scatter_add(65536, 64, 8192); }},
    {"scatter_hot", [] { scatter_add(1 << 20, 1, 256); }},
    {"transpose_nhwc", transpose_nhwc},
    {"chain_window", chain_window},
    {"small_ops", small_ops},
    {"new_shapes", new_shapes},
    {"decode_q8_0", [] { decode_rows(GGML_TYPE_Q8_0); }},
    {"decode_q4_k", [] { decode_rows(GGML_TYPE_Q4_K); }},
    {"decode_q6_k", [] { decode_rows(GGML_TYPE_Q6_K); }},
    {"encode_q8_0", [] { encode_rows(GGML_TYPE_Q8_0, -127); }},
    {"encode_q4_0", [] { encode_rows(GGML_TYPE_Q4_0, -8); }},
    {"top_k", [] { top_k(8, 150000, 40); }},
    {"top_k_experts", [] { top_k(4096, 256, 8); }},
    {"argsort", [] { top_k(8, 32000, 32000); }},
    {"cumsum", cumsum},
};

} // namespace

int main(int argc, char **argv) {
  if (argc != 2 || !kWorkloads.count(argv[1])) {
    std::fprintf(stderr, "usage: %s WORKLOAD\n", argv[0]);
    return 2;
  }
  if (ggml_backend_vk_get_device_count() == 0) {
    std::fputs("no Vulkan device\n", stderr);
    return 1;
  }
  backend = ggml_backend_vk_init(0);
  allocator = ggml_gallocr_new(ggml_backend_get_default_buffer_type(backend));
  std::printf("device\t\t%s\n", ggml_backend_dev_description(ggml_backend_get_device(backend)));
  kWorkloads.at(argv[1])();
}
