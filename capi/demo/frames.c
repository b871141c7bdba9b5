// Each frame of a game becomes a letterboxed, normalised NCHW f16 tensor, that becomes patches, and
// those a strip of an image. It all happens in the game's own command buffers, three frames in
// flight.

#include <restride.h>
#include <stdio.h>
#include <stdlib.h>

#include "engine.h"

enum { FRAMES = 300, IN_FLIGHT = 3 };
enum {
  WIDTH = 64,
  HEIGHT = 36,
  // The frame is this many times as large as its picture in the tensor.
  SHRINK = 3,
  FRAME_WIDTH = SHRINK * WIDTH,
  FRAME_HEIGHT = SHRINK * HEIGHT,
  TOP = (WIDTH - HEIGHT) / 2,
  PATCH = 8,
  GRID = WIDTH / PATCH,
  STRIP = GRID * WIDTH
};
// The tensor begins at an odd element of the game's buffer.
enum { TENSOR_OFFSET = 6, TENSOR_BUFFER = 8 + 3 * WIDTH * WIDTH * 2 };

static void must(RestrideStatus status) {
  if (status != RESTRIDE_OK) {
    fprintf(stderr, "restride: %s\n", restride_last_error());
    exit(1);
  }
}

static RestrideContext *adopt(const Engine *engine) {
  RestrideHostDevice host = {.struct_size = sizeof host,
      .get_instance_proc_addr = (void (*)(void))vkGetInstanceProcAddr,
      .instance = engine->instance,
      .physical_device = engine->physical,
      .device = engine->device,
      .api_version = VK_API_VERSION_1_1,
      .queue_family = engine->family};
  RestrideContext *gpu;
  must(restride_context_adopt(&host, NULL, &gpu));
  return gpu;
}

static RestrideImage *borrow_image(const RestrideContext *gpu, Image image, VkFormat format) {
  RestrideHostImage host = {.struct_size = sizeof host,
      .image = (uint64_t)image.raw,
      .format = format,
      .width = image.width,
      .height = image.height,
      .usage = image.usage};
  RestrideImage *borrowed;
  must(restride_image_borrow(gpu, &host, &borrowed));
  return borrowed;
}

static RestrideTensor *borrow_tensor(const RestrideContext *gpu, Buffer buffer) {
  RestrideHostBuffer host = {
      sizeof host, (uint64_t)buffer.raw, TENSOR_BUFFER, VK_BUFFER_USAGE_STORAGE_BUFFER_BIT};
  RestrideTensor *tensor;
  must(restride_tensor_borrow(gpu, &host, TENSOR_OFFSET, RESTRIDE_F16,
      RESTRIDE_INTS(1, 3, WIDTH, WIDTH), RESTRIDE_DENSE, &tensor));
  return tensor;
}

static RestrideProgram *prepare(const RestrideContext *gpu, const RestrideImage *scene,
    const RestrideTensor *input, const RestrideImage *strip) {
  RestrideImageOptions from = {.struct_size = sizeof from,
      .before = VK_IMAGE_LAYOUT_GENERAL,
      .after = VK_IMAGE_LAYOUT_GENERAL,
      .channels = 3,
      .channels_first = 1,
      .scale = {1 / 128.f, 1 / 128.f, 1 / 128.f},
      .bias = {-1, -1, -1}};
  RestrideImageOptions to = {.struct_size = sizeof to,
      .before = VK_IMAGE_LAYOUT_UNDEFINED,
      .after = VK_IMAGE_LAYOUT_GENERAL,
      .scale = {128, 128, 128},
      .bias = {128, 128, 128}};
  RestrideBatch *batch;
  RestrideValue y;
  must(restride_batch_create(gpu, NULL, &batch));
  must(restride_read_image(batch, scene, RESTRIDE_F16, &from, &y));
  RestrideResizeOptions nearest = {
      .struct_size = sizeof nearest, .filter = RESTRIDE_FILTER_NEAREST};
  must(restride_letterbox(
      batch, y, RESTRIDE_INTS(1, 2), RESTRIDE_INTS(WIDTH, WIDTH), restride_real(0), &nearest, &y));
  must(restride_reshape(batch, y, RESTRIDE_INTS(1, 3, WIDTH, WIDTH), &y));
  must(restride_write(batch, y, input));
  must(restride_reshape(batch, y, RESTRIDE_INTS(3, GRID, PATCH, GRID, PATCH), &y));
  must(restride_transpose(batch, y, RESTRIDE_INTS(1, 3, 2, 4, 0), &y));
  must(restride_reshape(batch, y, RESTRIDE_INTS(STRIP, PATCH, 3), &y));
  must(restride_write_image(batch, y, strip, &to));

  RestrideProgramOptions options = {.struct_size = sizeof options, .runs_in_flight = IN_FLIGHT};
  RestrideProgram *program;
  must(restride_batch_prepare(batch, &options, &program));
  restride_batch_destroy(batch);
  return program;
}

// What the game draws, by red, green, blue and alpha.
static uint8_t texel(int frame, int y, int x, int channel) {
  return (uint8_t)(frame + 3 * x + 7 * y + 50 * channel);
}

// A normal f16, or zero, times 128.
static int times_128(uint16_t half) {
  int magnitude = half & 0x7fff ? (0x400 | (half & 0x3ff)) >> (18 - (half >> 10 & 31)) : 0;
  return half >> 15 ? -magnitude : magnitude;
}

static void check(int frame, const uint16_t *tensor, const uint8_t *strip) {
  for (int at = 0; at < 3 * WIDTH * WIDTH; at++) {
    int channel = at / WIDTH / WIDTH, y = at / WIDTH % WIDTH, x = at % WIDTH;
    int expected = y < TOP || y >= TOP + HEIGHT ? 128
                                                : texel(frame, SHRINK * (y - TOP) + SHRINK / 2,
                                                      SHRINK * x + SHRINK / 2, channel);
    const uint8_t *shown =
        &strip[4 * (((y / PATCH * GRID + x / PATCH) * PATCH + y % PATCH) * PATCH + x % PATCH)];
    if (times_128(tensor[at]) != expected - 128 || shown[channel] != expected || shown[3] != 255) {
      fprintf(stderr, "frame %d is wrong at [%d, %d, %d]\n", frame, channel, y, x);
      exit(1);
    }
  }
}

int main(void) {
  Engine engine;
  open_engine(&engine);
  RestrideContext *gpu = adopt(&engine);
  Image scene = make_image(&engine, VK_FORMAT_B8G8R8A8_UNORM, FRAME_WIDTH, FRAME_HEIGHT,
      VK_IMAGE_USAGE_SAMPLED_BIT | VK_IMAGE_USAGE_TRANSFER_DST_BIT);
  Image strip = make_image(&engine, VK_FORMAT_R8G8B8A8_UNORM, PATCH, STRIP,
      VK_IMAGE_USAGE_STORAGE_BIT | VK_IMAGE_USAGE_TRANSFER_SRC_BIT);
  struct {
    Slot slot;
    Buffer drawn, input, shown;
    RestrideTensor *tensor;
  } ring[IN_FLIGHT];
  for (int at = 0; at < IN_FLIGHT; at++) {
    ring[at].slot = make_slot(&engine);
    ring[at].drawn =
        make_buffer(&engine, 4 * FRAME_WIDTH * FRAME_HEIGHT, VK_BUFFER_USAGE_TRANSFER_SRC_BIT);
    ring[at].input = make_buffer(&engine, TENSOR_BUFFER, VK_BUFFER_USAGE_STORAGE_BUFFER_BIT);
    ring[at].shown = make_buffer(&engine, 4 * PATCH * STRIP, VK_BUFFER_USAGE_TRANSFER_DST_BIT);
    ring[at].tensor = borrow_tensor(gpu, ring[at].input);
  }
  RestrideImage *images[] = {borrow_image(gpu, scene, VK_FORMAT_B8G8R8A8_UNORM),
      borrow_image(gpu, strip, VK_FORMAT_R8G8B8A8_UNORM)};
  RestrideLetterbox fit;
  must(restride_letterbox_fit(
      RESTRIDE_INTS(FRAME_HEIGHT, FRAME_WIDTH), RESTRIDE_INTS(WIDTH, WIDTH), &fit));
  printf("row r of the tensor is row (r - %zu) / %.3f of the frame\n", fit.offset[0], fit.scale[0]);
  RestrideProgram *program = prepare(gpu, images[0], ring[0].tensor, images[1]);
  // The program has what it needs of them.
  restride_image_destroy(images[0]);
  restride_image_destroy(images[1]);

  for (int frame = 0; frame < FRAMES + IN_FLIGHT; frame++) {
    int at = frame % IN_FLIGHT;
    if (frame >= IN_FLIGHT) {
      wait_for_frame(&engine, ring[at].slot);
      must(restride_context_finish_frame(gpu, frame - IN_FLIGHT));
      check(frame - IN_FLIGHT, (uint16_t *)ring[at].input.mapped + TENSOR_OFFSET / 2,
          ring[at].shown.mapped);
    }
    if (frame >= FRAMES) continue;

    static const int channel_of_bgra[] = {2, 1, 0, 3};
    for (int byte = 0; byte < 4 * FRAME_WIDTH * FRAME_HEIGHT; byte++) {
      ((uint8_t *)ring[at].drawn.mapped)[byte] =
          texel(frame, byte / 4 / FRAME_WIDTH, byte / 4 % FRAME_WIDTH, channel_of_bgra[byte % 4]);
    }
    begin_frame(ring[at].slot);
    fill_image(ring[at].slot, scene, ring[at].drawn);
    RestrideTensorArgument input = {ring[0].tensor, ring[at].tensor};
    RestrideArguments arguments = {
        .struct_size = sizeof arguments, .tensors = &input, .tensor_count = 1};
    RestrideRecording recording = {
        .struct_size = sizeof recording, .command_buffer = ring[at].slot.commands, .frame = frame};
    must(restride_program_record(program, &recording, &arguments, NULL));
    read_image(ring[at].slot, strip, ring[at].shown);
    submit_frame(&engine, ring[at].slot);
  }

  restride_program_destroy(program);
  restride_context_destroy(gpu);
  for (int at = 0; at < IN_FLIGHT; at++) {
    restride_tensor_destroy(ring[at].tensor);
    free_slot(&engine, ring[at].slot);
    free_buffer(&engine, ring[at].drawn);
    free_buffer(&engine, ring[at].input);
    free_buffer(&engine, ring[at].shown);
  }
  free_image(&engine, scene);
  free_image(&engine, strip);
  close_engine(&engine);
  if (engine.complaints > 0) return 1;
  printf("all %d frames match the CPU, and validation is clean\n", FRAMES);
  return 0;
}
