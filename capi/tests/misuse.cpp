// Calls every function with each pointer null in turn, and with each struct's size wrong.

#include <restride.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <tuple>
#include <type_traits>
#include <utility>

extern "C" {
#include "../demo/engine.h"
}

namespace {

enum Mistake { NONE, NULL_POINTER, SIZE_ZERO, SIZE_ODD, SIZE_HUGE };

const int64_t ONE = 1;
const uint32_t KERNEL[] =
#include "add.inc"
    ;
int calls = 0, failures = 0;

void must(RestrideStatus status) {
  if (status != RESTRIDE_OK) {
    std::fprintf(stderr, "%s\n", restride_last_error());
    std::exit(1);
  }
}

void destroy(RestrideBatch *it) { restride_batch_destroy(it); }
void destroy(RestrideContext *it) { restride_context_destroy(it); }
void destroy(RestrideImage *it) { restride_image_destroy(it); }
void destroy(RestrideKernel *it) { restride_kernel_destroy(it); }
void destroy(RestridePlan *it) { restride_plan_destroy(it); }
void destroy(RestrideProgram *it) { restride_program_destroy(it); }
void destroy(RestrideSubmission *it) { restride_submission_destroy(it); }
void destroy(RestrideTensor *it) { restride_tensor_destroy(it); }

// A valid object of each kind. Every call gets a new batch, and a value of that.
std::tuple<RestrideBatch *, RestrideContext *, RestrideImage *, RestrideKernel *, RestridePlan *,
    RestrideProgram *, RestrideSubmission *, RestrideTensor *>
    objects;
RestrideValue value;

template <typename T> T *&object() { return std::get<T *>(objects); }

RestrideBatch *new_batch() {
  auto &batch = object<RestrideBatch>();
  destroy(batch);
  must(restride_batch_create(object<RestrideContext>(), nullptr, &batch));
  must(restride_use(batch, object<RestrideTensor>(), &value));
  return batch;
}

template <typename T>
concept Object = requires(std::remove_const_t<T> *it) {
  destroy(it);
}
&&std::is_class_v<T>;
template <typename T>
concept Sized = requires(T it) {
  it.struct_size;
};
template <typename T>
concept List = requires(T it) {
  it.data;
};

// What a call's argument points to, and how each mistake spoils it.
struct Argument {
  alignas(8) char room[4096] = {};
  bool is_spoilt = false, must_be_refused = false;

  template <typename T> T make(Mistake mistake, bool follows_batch) {
    using Target = std::remove_pointer_t<T>;
    bool is_null = mistake == NULL_POINTER;
    if constexpr (List<T>) {
      is_spoilt = must_be_refused = is_null;
      if constexpr (std::is_same_v<T, RestrideValues>) {
        return {is_null ? nullptr : &value, 1};
      } else {
        return {is_null ? nullptr : &ONE, 1};
      }
    } else if constexpr (std::is_same_v<T, RestrideValue>) {
      return follows_batch ? value : 1;
    } else if constexpr (!std::is_pointer_v<T> || std::is_function_v<Target>) {
      return {};
    } else if constexpr (Object<Target>) {
      is_spoilt = must_be_refused = is_null;
      return is_null ? nullptr : object<std::remove_const_t<Target>>();
    } else {
      is_spoilt = is_null;
      if constexpr (Sized<Target>) {
        size_t sizes[] = {sizeof(Target), 0, 0, sizeof(Target) - 1, SIZE_MAX - 7};
        std::memcpy(room, &sizes[mistake], sizeof(size_t));
        is_spoilt = mistake != NONE;
        must_be_refused = mistake > NULL_POINTER;
      }
      return is_null ? nullptr : reinterpret_cast<T>(room);
    }
  }

  template <typename T> void destroy_result(T given) {
    if constexpr (std::is_pointer_v<std::remove_pointer_t<T>>) {
      destroy(given ? *given : nullptr);
    }
  }
};

template <typename... T, size_t... AT>
void call(const char *name, RestrideStatus (*function)(T...), size_t spoilt, Mistake mistake,
    std::index_sequence<AT...>) {
  new_batch();
  bool takes_batch = (std::is_same_v<T, RestrideBatch *> || ...);
  Argument arguments[sizeof...(T)];
  std::tuple given{arguments[AT].template make<T>(AT == spoilt ? mistake : NONE, takes_batch)...};
  if (!arguments[spoilt].is_spoilt && (spoilt > 0 || mistake != NONE)) {
    return;
  }
  RestrideStatus status = std::apply(function, given);
  calls++;
  if (arguments[spoilt].must_be_refused ? status != RESTRIDE_BAD_ARGUMENT
                                        : status == RESTRIDE_INTERNAL_ERROR) {
    std::fprintf(stderr, "%s, mistake %d in argument %zu: status %d, %s\n", name, mistake, spoilt,
        status, restride_last_error());
    failures++;
  }
  (arguments[AT].destroy_result(std::get<AT>(given)), ...);
}

template <typename... T> void misuse(const char *name, RestrideStatus (*function)(T...)) {
  for (size_t at = 0; at < sizeof...(T); at++) {
    for (Mistake mistake : {NONE, NULL_POINTER, SIZE_ZERO, SIZE_ODD, SIZE_HUGE}) {
      call(name, function, at, mistake, std::index_sequence_for<T...>());
    }
  }
}

// These cannot refuse, so they only have to survive.
template <typename R, typename... T> void misuse(const char *, R (*function)(T...)) {
  function(T{}...);
}

} // namespace

int main() {
  auto &[batch, gpu, image, kernel, plan, program, run, tensor] = objects;
  Engine engine;
  open_engine(&engine);
  auto no_lock = [](void *) {};
  RestrideHostDevice device = {sizeof device, reinterpret_cast<void (*)()>(vkGetInstanceProcAddr),
      engine.instance, engine.physical, engine.device, VK_API_VERSION_1_1, engine.family, 0,
      engine.queue, no_lock, no_lock, nullptr};
  must(restride_context_adopt(&device, nullptr, &gpu));
  must(restride_tensor_zeros(gpu, RESTRIDE_I32, {&ONE, 1}, RESTRIDE_DENSE, &tensor));
  // No batch that uses the image is submitted, so its handle need not be real.
  RestrideHostImage host = {sizeof host, 1, VK_FORMAT_R8G8B8A8_UNORM, 1, 1, 0, 0, 0, 0};
  must(restride_image_borrow(gpu, &host, &image));
  RestrideValue pixels;
  must(restride_read_image(new_batch(), image, RESTRIDE_U8, nullptr, &pixels));
  must(restride_write_image(batch, pixels, image, nullptr));
  RestrideImage *write_only;
  host.usage = VK_IMAGE_USAGE_TRANSFER_DST_BIT;
  must(restride_image_borrow(gpu, &host, &write_only));
  failures += restride_read_image(batch, write_only, RESTRIDE_U8, nullptr, &pixels) !=
              RESTRIDE_BAD_ARGUMENT;
  destroy(write_only);
  RestrideKernelOptions options = {
      sizeof options, KERNEL, sizeof KERNEL / 4, 2, nullptr, nullptr, 0, nullptr, 0, 0};
  must(restride_kernel_create(gpu, &options, &kernel));
  must(restride_batch_export(new_batch(), nullptr, &plan));
  must(restride_batch_prepare(new_batch(), nullptr, &program));
  must(restride_batch_submit(new_batch(), &run));

#define FUNCTION(name) misuse(#name, name);
#include "functions.inc"

  std::apply([](auto... all) { (destroy(all), ...); }, objects);
  close_engine(&engine);
  std::printf("%d calls with mistakes, of which %d went wrong\n", calls, failures);
  return failures > 0 || engine.complaints > 0 || calls < 400;
}
