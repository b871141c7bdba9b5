// Calls every op and most of the rest from C++, on a context of its own.

#include <restride.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <string>
#include <vector>

#define CHECK(condition) check(condition, __LINE__)
#define OK(call) CHECK((call) == RESTRIDE_OK)
#define INTS RESTRIDE_INTS

namespace {

using Ints = std::vector<int32_t>;

void check(bool holds, int line) {
  if (!holds) {
    std::fprintf(stderr, "line %d failed; the last error was: %s\n", line, restride_last_error());
    std::exit(1);
  }
}

template <typename T> T sized() {
  T zeroed{};
  zeroed.struct_size = sizeof zeroed;
  return zeroed;
}

RestrideBytes bytes(const Ints &data) { return {data.data(), 4 * data.size()}; }

RestrideBatch *new_batch(const RestrideContext *gpu) {
  RestrideBatch *batch;
  OK(restride_batch_create(gpu, nullptr, &batch));
  return batch;
}

RestrideValue upload(RestrideBatch *batch, const Ints &data, RestrideInts shape) {
  RestrideValue value;
  OK(restride_upload(batch, bytes(data), RESTRIDE_I32, shape, RESTRIDE_DENSE, &value));
  return value;
}

Ints read(const RestrideSubmission *run, RestrideValue download, size_t count) {
  Ints data(count);
  OK(restride_submission_read(run, download, data.data(), 4 * count));
  return data;
}

int32_t bits(float value) {
  int32_t word;
  std::memcpy(&word, &value, sizeof word);
  return word;
}

void every_op(const RestrideContext *gpu) {
  RestrideBatch *b = new_batch(gpu);
  struct Expected {
    RestrideValue download;
    Ints data;
    int line;
  };
  std::vector<Expected> all;
  RestrideValue y, x = upload(b, {0, 1, 2, 3, 4, 5}, INTS(2, 3));
  RestrideValue row = upload(b, {7, 8, 9}, INTS(1, 3)), ids = upload(b, {-1}, INTS(1));
  RestrideValue corner = upload(b, {1, 1}, INTS(2)), picks = upload(b, {1, 0, 1}, INTS(1, 3));
#define GIVES(call, ...)                                                                           \
  OK(call);                                                                                        \
  all.push_back({0, {__VA_ARGS__}, __LINE__});                                                     \
  OK(restride_download(b, y, &all.back().download))

  RestrideValue two[2], flags, four;
  RestrideScalar nine{};
  nine.kind = RESTRIDE_SIGNED, nine.integer = 9;
  auto above = sized<RestrideTriangleOptions>();
  above.upper = 1, above.diagonal = 1, above.value = nine;
  auto nth = [&](RestrideStatus status, int at) { return y = two[at], status; };
  OK(restride_cast(b, upload(b, {1, 0, 1}, INTS(3)), RESTRIDE_BOOL, &flags));
  OK(restride_fixed_extent(b, 4, &four));
  GIVES(restride_where(b, flags, x, 0, nine, &y), 0, 9, 2, 3, 9, 5);
  GIVES(restride_where(b, flags, x, row, nine, &y), 0, 8, 2, 3, 8, 5);
  GIVES(restride_iota(b, RESTRIDE_I32, INTS(2, 2), 0, &y), 0, 0, 1, 1);
  GIVES(restride_triangle(b, x, &above, &y), 9, 1, 2, 9, 9, 5);
  GIVES(restride_cumsum(b, x, -1, 1, &y), 0, 0, 1, 0, 3, 7);
  GIVES(nth(restride_top_k(b, x, 2, -1, 0, two), 0), 2, 1, 5, 4);
  GIVES(nth(restride_top_k(b, picks, 2, -1, 1, two), 1), 1, 0);
  GIVES(nth(restride_compress(b, x, flags, 1, nine, two), 0), 0, 2, 9, 3, 5, 9);
  GIVES(nth(restride_group_by(b, corner, 2, two), 1), 0, 0, 2);
  GIVES(restride_ragged_indices(b, upload(b, {0, 1, 3}, INTS(3)), four, &y), 0, 0, 1, 0, 1, 1, -1,
      -1);
  GIVES(restride_slice(b, x, INTS(1, 1), INTS(1, -1), &y), 4, 5);
  GIVES(restride_strided_slice(
            b, x, INTS(1, RESTRIDE_DEFAULT), INTS(2, RESTRIDE_DEFAULT), INTS(1, -2), &y),
      5, 3);
  GIVES(restride_update_slice(b, x, row, INTS(1, 0), &y), 0, 1, 2, 7, 8, 9);
  GIVES(restride_slice_at(b, x, corner, INTS(1, 3), RESTRIDE_BOUNDS_CLAMP, &y), 3, 4, 5);
  GIVES(restride_update_slice_at(b, x, row, corner, RESTRIDE_BOUNDS_SKIP, &y), 0, 1, 2, 3, 4, 5);
  RestrideValue pair = upload(b, {7, 8}, INTS(1, 2));
  GIVES(restride_update_strided_slice(b, x, pair, INTS(1), INTS(1, 2), &y), 0, 1, 2, 7, 4, 8);
  GIVES(restride_update_strided_slice_at(b, x, pair, corner, INTS(1, 2), RESTRIDE_BOUNDS_CLAMP, &y),
      0, 1, 2, 7, 4, 8);
  GIVES(restride_pad(b, row, INTS(0, 0, 1, -1), restride_integer(-4), &y), -4, 7, 8);
  GIVES(restride_pad_with(b, row, INTS(0, 0, 2, 0), RESTRIDE_PAD_REFLECT, &y), 9, 8, 7, 8, 9);
  GIVES(restride_pad_with(b, row, INTS(0, 0, 2, 0), RESTRIDE_PAD_WRAP, &y), 8, 9, 7, 8, 9);
  GIVES(restride_transpose(b, x, INTS(1, 0), &y), 0, 3, 1, 4, 2, 5);
  GIVES(restride_tile(b, ids, INTS(2), &y), -1, -1);
  GIVES(restride_broadcast(b, corner, INTS(2, 2), &y), 1, 1, 1, 1);
  GIVES(restride_reverse(b, x, INTS(0), &y), 3, 4, 5, 0, 1, 2);
  GIVES(restride_roll(b, row, INTS(1), INTS(-1), &y), 9, 7, 8);
  GIVES(restride_pack(b, x, &y), 0, 1, 3, 4, 2, 0, 5, 0);
  GIVES(restride_unpack(b, y, &y), 0, 1, 2, 3, 4, 5);
  GIVES(restride_windows(b, row, INTS(1), INTS(2), {}, INTS(2), &y), 7, 9);
  GIVES(restride_full(b, RESTRIDE_U8, INTS(4), RESTRIDE_DENSE, restride_real(2), &y), 0x02020202);
  GIVES(restride_cast(b, y, RESTRIDE_BF16, &y), 0x40004000, 0x40004000);
  GIVES(restride_bitcast(b, y, RESTRIDE_F32, &y), 0x40004000, 0x40004000);
  GIVES(restride_affine(b, row, {ids, 0}, {0, 0.5}, -8, 9, RESTRIDE_SRGB_NONE, RESTRIDE_F32, &y),
      bits(-6.5), bits(-7.5), bits(-8));
  RestrideValue reals = y, half, found[2];
  OK(restride_full(b, RESTRIDE_F32, INTS(1, 1), RESTRIDE_DENSE, restride_real(0.5), &half));
  OK(restride_quantize(b, reals, {half, 0, INTS(1, 4)}, RESTRIDE_I8, &y));
  GIVES(restride_cast(b, y, RESTRIDE_I32, &y), -13, -15, -16);
  OK(restride_quantize(b, reals, {half, 0, {}}, RESTRIDE_F8_E5M2, &y));
  GIVES(restride_dequantize(b, y, {half, 0, {}}, RESTRIDE_F32, &y), bits(-6), bits(-8), bits(-8));
  OK(restride_quantize_dynamic(b, reals, 3, RESTRIDE_F8_E4M3, found));
  GIVES(restride_cast(b, found[0], RESTRIDE_I32, &y), -352, -416, -448);
  GIVES(restride_unpack(b, found[1], &y), bits(8 * (1.0f / 448)));
  OK(restride_full(b, RESTRIDE_F16, INTS(32), RESTRIDE_DENSE, restride_real(-8), &y));
  OK(restride_encode(b, y, RESTRIDE_Q4_0, &y));
  OK(restride_decode(b, y, RESTRIDE_Q4_0, RESTRIDE_F32, &y));
  GIVES(restride_slice(b, y, INTS(31), {}, &y), bits(-8));
  size_t values = 0, size = 0;
  OK(restride_block_len(RESTRIDE_Q6_K, &values));
  OK(restride_block_bytes(RESTRIDE_Q6_K, &size));
  CHECK(values == 256 && size == 210);

  RestrideValue parts[2];
  OK(restride_split(b, x, 1, INTS(1, 2), parts));
  std::swap(parts[0], parts[1]);
  GIVES(restride_concat(b, {parts, 2}, 1, &y), 1, 2, 0, 4, 5, 3);

  auto blocks = sized<RestrideBlockOptions>();
  blocks.order = RESTRIDE_ORDER_CRD;
  GIVES(restride_reshape(b, upload(b, {0, 1, 2, 3, 4, 5, 6, 7}, INTS(8)), INTS(1, -1, 1, 1), &y), 0,
      1, 2, 3, 4, 5, 6, 7);
  GIVES(restride_depth_to_space(b, y, 2, nullptr, &y), 0, 2, 4, 6, 1, 3, 5, 7);
  GIVES(restride_space_to_depth(b, y, 2, &blocks, &y), 0, 2, 4, 6, 1, 3, 5, 7);

  auto wraps = sized<RestrideGatherOptions>();
  wraps.wrap_negative = 1;
  auto replaces = sized<RestrideScatterOptions>(), adds = replaces;
  replaces.reduce = RESTRIDE_REDUCE_REPLACE;
  replaces.wrap_negative = adds.wrap_negative = adds.include_base = 1;
  GIVES(restride_gather_nd(b, x, corner, nullptr, &y), 4);
  GIVES(restride_scatter_nd_filled(b, INTS(2, 2), restride_integer(9), corner, y, nullptr, &y), 9,
      9, 9, 4);
  GIVES(restride_gather(b, x, ids, 1, &wraps, &y), 2, 5);
  GIVES(restride_gather_elements(b, x, picks, 0, nullptr, &y), 3, 1, 5);
  GIVES(
      restride_scatter_nd(b, x, upload(b, {0}, INTS(1, 1)), row, &replaces, &y), 7, 8, 9, 3, 4, 5);
  GIVES(restride_scatter(b, x, ids, row, 0, &adds, &y), 0, 1, 2, 10, 12, 14);
  GIVES(restride_scatter_elements(b, x, picks, row, 0, &replaces, &y), 0, 8, 2, 7, 4, 9);

  RestrideSubmission *run;
  OK(restride_batch_submit(b, &run));
  restride_batch_destroy(b);
  for (const Expected &it : all) check(read(run, it.download, it.data.size()) == it.data, it.line);
  restride_submission_destroy(run);
}

void a_program_with_a_length_and_a_variable(const RestrideContext *gpu) {
  RestrideTensor *x, *view, *output;
  OK(restride_tensor_upload(
      gpu, bytes({0, 1, 2, 3, 4, 5}), RESTRIDE_I32, INTS(6), RESTRIDE_DENSE, &x));
  OK(restride_tensor_strided(x, 5, INTS(6), INTS(-1), &view));
  RestrideBatch *b = new_batch(gpu);
  RestrideValue start, length, extent, y, download;
  OK(restride_variable(b, bytes({0}), RESTRIDE_I32, INTS(1), RESTRIDE_DENSE, &start));
  OK(restride_length(b, 2, &length));
  OK(restride_extent(b, length, 1, 1, 2, 1, &extent));
  OK(restride_use(b, view, &y));
  OK(restride_slice_at_varying(b, y, start, {&extent, 1}, RESTRIDE_BOUNDS_ERROR, &y));
  OK(restride_download(b, y, &download));
  OK(restride_shorten(b, y, 0, length, &y));
  OK(restride_output(b, y, &output));
  RestrideProgram *program;
  OK(restride_batch_prepare(b, nullptr, &program));
  CHECK(restride_use(b, x, &y) == RESTRIDE_BAD_ARGUMENT);
  restride_batch_destroy(b);
  Ints result(2);
  CHECK(restride_tensor_read(output, result.data(), 8) == RESTRIDE_NOT_READY);

  for (int32_t first : {4, 2}) {
    RestrideLengthArgument lengths{length, 1};
    RestrideVariableArgument variables{start, {&first, 4}};
    auto arguments = sized<RestrideArguments>();
    arguments.lengths = &lengths, arguments.length_count = 1;
    arguments.variables = &variables, arguments.variable_count = 1;
    RestrideSubmission *run;
    OK(restride_program_run(program, &arguments, &run));
    if (first == 4) CHECK(restride_submission_wait(run) == RESTRIDE_INDEX_OUT_OF_RANGE);
    else CHECK(read(run, download, 3) == Ints({3, 2, 1}));
    RestrideSubmission *lenient;
    OK(restride_submission_ignoring_bad_indices(run, &lenient));
    CHECK(read(lenient, download, 3) == (first == 4 ? Ints({0, 0, 0}) : Ints({3, 2, 1})));
    restride_submission_destroy(lenient);
    auto ran = sized<RestrideStats>(), expected = ran, peak = ran;
    OK(restride_submission_stats(run, &ran));
    OK(restride_program_stats(program, &arguments, &expected));
    OK(restride_program_peak_stats(program, &peak));
    CHECK(ran.dispatches == expected.dispatches && ran.scratch_bytes <= peak.scratch_bytes);
    restride_submission_destroy(run);
  }
  auto info = sized<RestrideTensorInfo>();
  OK(restride_tensor_info(output, &info));
  OK(restride_tensor_read(output, result.data(), info.bytes));
  CHECK(
      result == Ints({3, 0}) && info.dtype == RESTRIDE_I32 && info.rank == 1 && info.shape[0] == 2);
  restride_program_destroy(program);
  for (RestrideTensor *tensor : {x, view, output}) restride_tensor_destroy(tensor);
}

void a_reshaped_view_and_a_sum_of_lengths(const RestrideContext *gpu) {
  RestrideTensor *x, *view, *refused;
  OK(restride_tensor_upload(
      gpu, bytes({0, 1, 2, 3, 4, 5}), RESTRIDE_I32, INTS(6), RESTRIDE_DENSE, &x));
  OK(restride_tensor_reshape(x, INTS(3, 2), &view));
  CHECK(restride_tensor_reshape(x, INTS(4), &refused) == RESTRIDE_BAD_ARGUMENT);
  int64_t strides[2];
  size_t rank;
  OK(restride_tensor_strides(view, strides, 2, &rank));
  CHECK(rank == 2 && strides[0] == 2 && strides[1] == 1);
  Ints untouched(5, 9);
  CHECK(restride_tensor_read(view, untouched.data(), 20) == RESTRIDE_BAD_ARGUMENT);
  CHECK(untouched == Ints(5, 9));

  RestrideBatch *b = new_batch(gpu);
  RestrideValue terms[2], rows, y;
  OK(restride_length(b, 2, &terms[0]));
  OK(restride_length(b, 1, &terms[1]));
  OK(restride_sum_lengths(b, {terms, 2}, &rows));
  OK(restride_use(b, view, &y));
  OK(restride_shorten(b, y, 0, rows, &y));
  OK(restride_download(b, y, &y));
  RestrideProgram *program;
  OK(restride_batch_prepare(b, nullptr, &program));
  RestrideLengthArgument lengths{terms[0], 1};
  auto arguments = sized<RestrideArguments>();
  arguments.lengths = &lengths, arguments.length_count = 1;
  RestrideSubmission *run;
  OK(restride_program_run(program, &arguments, &run));
  CHECK(read(run, y, 4) == Ints({0, 1, 2, 3}));
  restride_submission_destroy(run);
  restride_program_destroy(program);
  restride_batch_destroy(b);
  for (RestrideTensor *tensor : {x, view}) restride_tensor_destroy(tensor);
}

void lengths_on_the_device(const RestrideContext *gpu) {
  RestrideBatch *b = new_batch(gpu);
  RestrideValue lengths[2], y, both, given = upload(b, {3, 9}, INTS(2));
  CHECK(restride_device_lengths(b, given, 1, 4, RESTRIDE_BOUNDS_CLAMP, lengths) ==
        RESTRIDE_BAD_ARGUMENT);
  OK(restride_device_lengths(b, given, 2, 4, RESTRIDE_BOUNDS_CLAMP, lengths));
  OK(restride_shorten(b, upload(b, {5, 6, 7, 8}, INTS(4)), 0, lengths[0], &y));
  RestrideValue column[2] = {lengths[0]};
  OK(restride_fixed_extent(b, 1, &column[1]));
  OK(restride_reshape_varying(b, y, {column, 2}, &y));
  OK(restride_download(b, y, &y));
  OK(restride_extents(b, {lengths, 2}, &both));
  OK(restride_download(b, both, &both));
  RestrideSubmission *run;
  OK(restride_batch_submit(b, &run));
  CHECK(read(run, y, 3) == Ints({5, 6, 7}) && read(run, both, 2) == Ints({3, 4}));
  int64_t shape[2];
  size_t rank;
  OK(restride_submission_shape(run, y, shape, 2, &rank));
  CHECK(rank == 2 && shape[0] == 3 && shape[1] == 1);
  restride_submission_destroy(run);
  restride_batch_destroy(b);

  // Only the device finds that two elements are too few for the slice.
  b = new_batch(gpu);
  OK(restride_device_lengths(b, upload(b, {2}, INTS(1)), 1, 4, RESTRIDE_BOUNDS_CLAMP, lengths));
  OK(restride_shorten(b, upload(b, {5, 6, 7, 8}, INTS(4)), 0, lengths[0], &y));
  OK(restride_slice(b, y, INTS(0), INTS(3), &y));
  OK(restride_download(b, y, &y));
  OK(restride_batch_submit(b, &run));
  CHECK(restride_submission_wait(run) == RESTRIDE_UNSUITED_LENGTHS);
  restride_submission_destroy(run);
  restride_batch_destroy(b);
}

void resizes(const RestrideContext *gpu) {
  RestrideBatch *b = new_batch(gpu);
  auto floats = [b](const Ints &data, RestrideInts shape) {
    RestrideValue value;
    OK(restride_cast(b, upload(b, data, shape), RESTRIDE_F32, &value));
    return value;
  };
  auto nearest = sized<RestrideResizeOptions>();
  nearest.filter = RESTRIDE_FILTER_NEAREST;
  RestrideValue x = floats({0, 4}, INTS(1, 2)), three, y[4];
  OK(restride_fixed_extent(b, 3, &three));
  OK(restride_resize(b, x, INTS(1), INTS(4), nullptr, &y[0]));
  OK(restride_resize_varying(b, x, INTS(1), {&three, 1}, &nearest, &y[1]));
  OK(restride_crop_resize(
      b, x, floats({0, 1, 1, 3}, INTS(1, 4)), INTS(0, 1), INTS(1, 2), 9, 0, &y[2]));
  OK(restride_letterbox(b, x, INTS(0, 1), INTS(2, 2), restride_real(9), nullptr, &y[3]));
  CHECK(
      restride_letterbox(b, x, INTS(0), INTS(2, 2), restride_real(9), nullptr, &x) != RESTRIDE_OK);
  for (RestrideValue &each : y) {
    OK(restride_cast(b, each, RESTRIDE_I32, &each));
    OK(restride_download(b, each, &each));
  }
  RestrideSubmission *run;
  OK(restride_batch_submit(b, &run));
  CHECK((read(run, y[0], 4) == Ints{0, 1, 3, 4} && read(run, y[1], 3) == Ints{0, 4, 4}));
  CHECK((read(run, y[2], 2) == Ints{4, 9} && read(run, y[3], 4) == Ints{0, 4, 9, 9}));
  restride_submission_destroy(run);
  restride_batch_destroy(b);

  RestrideLetterbox fit;
  OK(restride_letterbox_fit(INTS(100, 200), INTS(50, 50), &fit));
  CHECK(fit.size[0] == 25 && fit.offset[0] == 12 && fit.offset[1] == 0 && fit.scale[1] == 0.25);
}

void images_in_a_plan(const RestrideContext *gpu) {
  const int32_t rgba8 = 37;
  RestrideImage *from, *to;
  OK(restride_image_placeholder(gpu, rgba8, 8, 8, &from));
  OK(restride_image_placeholder(gpu, rgba8, 8, 8, &to));
  RestrideBatch *b = new_batch(gpu);
  auto options = sized<RestrideImageOptions>();
  options.height = 2;
  options.srgb = RESTRIDE_SRGB_DECODE;
  options.clamps = 1;
  options.max = 100;
  OK(restride_length(b, 5, &options.extents[2]));
  RestrideValue y;
  OK(restride_read_image(b, from, RESTRIDE_I8, &options, &y));
  OK(restride_write_image(b, y, to, nullptr));
  RestridePlan *plan;
  OK(restride_batch_export(b, nullptr, &plan));
  auto dispatch = sized<RestridePlanDispatch>();
  size_t written;
  OK(restride_plan_dispatch(plan, 0, &dispatch));
  OK(restride_plan_image_of(plan, to, &written));
  CHECK(restride_plan_dispatch_count(plan) == 1 && dispatch.image_count == 2);
  CHECK(!dispatch.images[0].writes && dispatch.images[1].binding == 6 &&
        dispatch.images[1].image == written);
  restride_plan_destroy(plan);
  restride_batch_destroy(b);
  restride_image_destroy(from);
  restride_image_destroy(to);
}

void a_plan_as_data(const RestrideContext *gpu) {
  RestrideTensor *x, *output;
  OK(restride_tensor_allocate(gpu, RESTRIDE_F32, INTS(4, 4), RESTRIDE_DENSE, &x));
  RestrideBatch *b = new_batch(gpu);
  RestrideValue y;
  OK(restride_use(b, x, &y));
  OK(restride_transpose(b, y, INTS(1, 0), &y));
  OK(restride_output(b, y, &output));
  RestridePlan *plan;
  OK(restride_batch_export(b, nullptr, &plan));
  auto dispatch = sized<RestridePlanDispatch>();
  auto buffer = sized<RestridePlanBuffer>();
  size_t written;
  OK(restride_plan_dispatch(plan, 0, &dispatch));
  OK(restride_plan_buffer_of(plan, output, &written));
  OK(restride_plan_buffer(plan, written, &buffer));
  CHECK(restride_plan_dispatch_count(plan) == 1 && dispatch.spirv[0] == 0x07230203);
  CHECK(dispatch.bindings[1].buffer == written && buffer.role == RESTRIDE_ROLE_TENSOR &&
        buffer.bytes == 64);
  CHECK(dispatch.constant_types[0] == RESTRIDE_CONSTANT_U32);
  restride_plan_destroy(plan);
  restride_batch_destroy(b);
  for (RestrideTensor *tensor : {x, output}) restride_tensor_destroy(tensor);
}

void a_kernel_of_our_own(const RestrideContext *gpu) {
  const uint32_t spirv[] =
#include "add.inc"
      ;
  auto options = sized<RestrideKernelOptions>();
  options.spirv = spirv, options.word_count = sizeof spirv / 4, options.bindings = 2;
  RestrideKernel *kernel;
  OK(restride_kernel_create(gpu, &options, &kernel));
  RestrideBatch *b = new_batch(gpu);
  RestrideValue three, y;
  OK(restride_fixed_extent(b, 3, &three));
  RestrideCallBinding bindings[] = {
      {upload(b, {1, 2, 3}, INTS(3)), nullptr, 0, {}}, {0, nullptr, RESTRIDE_I32, {&three, 1}}};
  int32_t addend = 10;
  auto call = sized<RestrideCall>();
  call.bindings = bindings, call.binding_count = 2, call.push_constants = {&addend, 4},
  call.workgroups[0] = three;
  CHECK(restride_dispatch(b, kernel, &call, nullptr) == RESTRIDE_BAD_ARGUMENT);
  OK(restride_dispatch(b, kernel, &call, &y));
  OK(restride_download(b, y, &y));
  RestrideSubmission *run;
  OK(restride_batch_submit(b, &run));
  CHECK(read(run, y, 3) == Ints({11, 12, 13}));
  restride_submission_destroy(run);
  restride_batch_destroy(b);
  restride_kernel_destroy(kernel);
}

void weights_and_a_named_kernel_that_takes_no_copy(const RestrideContext *gpu) {
  auto fill = [](void *succeeds, uint64_t offset, void *data, size_t size) {
    for (size_t at = 0; at < size / 4; at++) static_cast<int32_t *>(data)[at] = offset / 4 + at;
    return succeeds != nullptr;
  };
  RestrideTensor *x;
  CHECK(restride_tensor_upload_with(gpu, fill, nullptr, RESTRIDE_I32, INTS(3), RESTRIDE_DENSE,
            &x) == RESTRIDE_BAD_ARGUMENT);
  OK(restride_tensor_upload_with(gpu, fill, &x, RESTRIDE_I32, INTS(3), RESTRIDE_DENSE, &x));
  const uint32_t spirv[] =
#include "add.inc"
      ;
  auto options = sized<RestrideKernelOptions>();
  options.spirv = spirv, options.word_count = sizeof spirv / 4, options.bindings = 2;
  options.name = "add";
  RestrideKernel *kernel;
  OK(restride_kernel_create(gpu, &options, &kernel));
  for (RestrideOperandOptions strided : {0u, RestrideOperandOptions{RESTRIDE_OPERAND_STRIDED}}) {
    auto timed = sized<RestrideBatchOptions>();
    timed.timestamps = 1;
    RestrideBatch *b;
    RestrideValue two, all, tail, y;
    OK(restride_batch_create(gpu, &timed, &b));
    OK(restride_fixed_extent(b, 2, &two));
    OK(restride_use(b, x, &all));
    OK(restride_slice(b, all, INTS(1), INTS(2), &tail));
    RestrideCallBinding bindings[] = {
        {tail, nullptr, 0, {}}, {0, nullptr, RESTRIDE_I32, {&two, 1}}};
    RestrideOperandOptions ways[] = {strided | RESTRIDE_OPERAND_FORBID_COPY, 0};
    auto call = sized<RestrideCall>();
    call.bindings = bindings, call.binding_count = 2, call.operand_options = ways;
    call.workgroups[0] = two;
    OK(restride_dispatch(b, kernel, &call, &y));
    OK(restride_download(b, y, &y));
    RestrideSubmission *run = nullptr;
    CHECK(restride_batch_submit(b, &run) == (strided ? RESTRIDE_OK : RESTRIDE_BAD_ARGUMENT));
    if (strided) {
      // The kernel takes the view's offset, which is 1, for its addend.
      CHECK(read(run, y, 2) == Ints({1, 2}));
      char name[8];
      size_t size;
      OK(restride_submission_timing_kernel(run, 0, name, sizeof name, &size));
      CHECK(std::string(name, size) == "add");
    }
    restride_submission_destroy(run);
    restride_batch_destroy(b);
  }
  restride_kernel_destroy(kernel);
  restride_tensor_destroy(x);
}

void features_on_request() {
  // VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2 and `robustBufferAccess`, which every device has.
  RestrideFeatureField robust{1000059000, 2 * sizeof(void *)};
  const char *unknown = "VK_NONE_such_extension";
  RestrideDeviceFeature others[] = {{nullptr, 0, &robust, 1}, {&unknown, 1, nullptr, 0}};
  auto options = sized<RestrideContextOptions>();
  options.validate = 1, options.other_features = others, options.other_feature_count = 2;
  RestrideContext *gpu;
  OK(restride_context_create(&options, &gpu));
  bool has[2];
  for (int at : {0, 1}) OK(restride_context_has_feature(gpu, &others[at], &has[at]));
  auto info = sized<RestrideDeviceInfo>();
  OK(restride_context_info(gpu, &info));
  CHECK(has[0] && !has[1] && info.subgroup_size > 0);

  RestrideSemaphoreValue wait{1, 1};
  auto semaphores = sized<RestrideSemaphores>();
  semaphores.waits = &wait, semaphores.wait_count = 1;
  RestrideBatch *b = new_batch(gpu);
  RestrideSubmission *run;
  CHECK(restride_batch_submit_with(b, &semaphores, &run) == RESTRIDE_UNSUPPORTED);
  restride_batch_destroy(b);
  restride_context_destroy(gpu);
}

void mistakes_give_messages(const RestrideContext *gpu) {
  RestrideBatch *b = new_batch(gpu), *other = new_batch(gpu);
  RestrideValue y = 0, x = upload(b, {1, 2}, INTS(2));
  auto says = [&](RestrideStatus status, const char *part) {
    return status == RESTRIDE_BAD_ARGUMENT && y == 0 &&
           std::string(restride_last_error()).find(part) != std::string::npos;
  };
  CHECK(says(restride_reshape(b, x, INTS(3), &y), "reshape: shape [2] cannot become [3]"));
  CHECK(says(restride_pack(nullptr, x, &y), "`batch` is null"));
  CHECK(says(restride_pack(b, x, nullptr), "`out` is null"));
  CHECK(says(restride_split(b, x, 0, INTS(1, 1), nullptr), "`out` is null"));
  CHECK(says(restride_pack(other, x, &y), "is no operand of this batch"));
  CHECK(says(restride_tile(b, x, {nullptr, 1}, &y), "an array of 1 is null"));
  CHECK(says(restride_cast(b, x, 99, &y), "99 is no dtype"));
  CHECK(says(restride_full(b, RESTRIDE_U8, INTS(-1), RESTRIDE_DENSE, restride_real(0), &y),
      "-1 is no valid length"));
  RestrideGatherOptions unsized{};
  CHECK(says(restride_gather(b, x, x, 0, &unsized, &y), "`struct_size` is 0"));
  restride_batch_destroy(b);
  restride_batch_destroy(other);
}

} // namespace

int main() {
  std::string log;
  OK(restride_set_logger(
      [](uint32_t, const char *line, void *to) { *static_cast<std::string *>(to) += line; }, &log));
  auto options = sized<RestrideContextOptions>();
  options.validate = options.debug_labels = 1;
  options.max_in_flight = 2;
  RestrideContext *gpu;
  OK(restride_context_create(&options, &gpu));
  auto device = sized<RestrideDeviceInfo>();
  OK(restride_context_info(gpu, &device));
  CHECK(device.name[0] != 0 && log.find(device.name) != std::string::npos);
  RestrideFeatures enabled = ~RestrideFeatures{};
  OK(restride_context_features(gpu, &enabled));
  CHECK(enabled == RESTRIDE_FEATURE_DEBUG_UTILS);

  every_op(gpu);
  a_program_with_a_length_and_a_variable(gpu);
  a_reshaped_view_and_a_sum_of_lengths(gpu);
  lengths_on_the_device(gpu);
  resizes(gpu);
  images_in_a_plan(gpu);
  a_plan_as_data(gpu);
  a_kernel_of_our_own(gpu);
  weights_and_a_named_kernel_that_takes_no_copy(gpu);
  features_on_request();
  mistakes_give_messages(gpu);
  auto usage = sized<RestrideMemoryUsage>();
  OK(restride_context_memory_usage(gpu, &usage));
  CHECK(usage.held_bytes > usage.used_bytes);
  restride_context_destroy(gpu);
  std::printf("the C interface of restride %s works from C++\n", restride_version());
}
