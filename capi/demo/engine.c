#include "engine.h"

#include <stdio.h>
#include <stdlib.h>

#define VK(call) must(call, #call)

static void must(VkResult result, const char *call) {
  if (result < 0) {
    fprintf(stderr, "%s failed with %d\n", call, result);
    exit(1);
  }
}

static VKAPI_ATTR VkBool32 VKAPI_CALL complain(VkDebugUtilsMessageSeverityFlagBitsEXT severity,
    VkDebugUtilsMessageTypeFlagsEXT type, const VkDebugUtilsMessengerCallbackDataEXT *data,
    void *engine) {
  (void)severity, (void)type;
  fprintf(stderr, "%s\n", data->pMessage);
  ((Engine *)engine)->complaints++;
  return VK_FALSE;
}

static void open_instance(Engine *engine) {
  const char *layer = "VK_LAYER_KHRONOS_validation";
  const char *extensions[] = {"VK_EXT_debug_utils", "VK_EXT_validation_features"};
  VkValidationFeatureEnableEXT check = VK_VALIDATION_FEATURE_ENABLE_SYNCHRONIZATION_VALIDATION_EXT;
  VkValidationFeaturesEXT checks = {.sType = VK_STRUCTURE_TYPE_VALIDATION_FEATURES_EXT,
      .enabledValidationFeatureCount = 1,
      .pEnabledValidationFeatures = &check};
  VkApplicationInfo application = {
      .sType = VK_STRUCTURE_TYPE_APPLICATION_INFO, .apiVersion = VK_API_VERSION_1_1};
  VkInstanceCreateInfo info = {.sType = VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO,
      .pNext = &checks,
      .pApplicationInfo = &application,
      .enabledLayerCount = 1,
      .ppEnabledLayerNames = &layer,
      .enabledExtensionCount = 2,
      .ppEnabledExtensionNames = extensions};
  VK(vkCreateInstance(&info, NULL, &engine->instance));

  VkDebugUtilsMessengerCreateInfoEXT messenger = {
      .sType = VK_STRUCTURE_TYPE_DEBUG_UTILS_MESSENGER_CREATE_INFO_EXT,
      .messageSeverity = VK_DEBUG_UTILS_MESSAGE_SEVERITY_ERROR_BIT_EXT,
      .messageType = VK_DEBUG_UTILS_MESSAGE_TYPE_VALIDATION_BIT_EXT,
      .pfnUserCallback = complain,
      .pUserData = engine};
  PFN_vkVoidFunction create =
      vkGetInstanceProcAddr(engine->instance, "vkCreateDebugUtilsMessengerEXT");
  VK(((PFN_vkCreateDebugUtilsMessengerEXT)create)(
      engine->instance, &messenger, NULL, &engine->messenger));
}

void open_engine(Engine *engine) {
  *engine = (Engine){0};
  open_instance(engine);
  uint32_t count = 1;
  VK(vkEnumeratePhysicalDevices(engine->instance, &count, &engine->physical));
  VkQueueFamilyProperties families[16];
  count = 16;
  vkGetPhysicalDeviceQueueFamilyProperties(engine->physical, &count, families);
  while (
      engine->family + 1 < count && !(families[engine->family].queueFlags & VK_QUEUE_COMPUTE_BIT))
    engine->family++;

  float priority = 1;
  VkDeviceQueueCreateInfo queue = {.sType = VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO,
      .queueFamilyIndex = engine->family,
      .queueCount = 1,
      .pQueuePriorities = &priority};
  VkDeviceCreateInfo device = {.sType = VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO,
      .queueCreateInfoCount = 1,
      .pQueueCreateInfos = &queue};
  VK(vkCreateDevice(engine->physical, &device, NULL, &engine->device));
  vkGetDeviceQueue(engine->device, engine->family, 0, &engine->queue);
  VkCommandPoolCreateInfo pool = {.sType = VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO,
      .flags = VK_COMMAND_POOL_CREATE_RESET_COMMAND_BUFFER_BIT,
      .queueFamilyIndex = engine->family};
  VK(vkCreateCommandPool(engine->device, &pool, NULL, &engine->pool));
}

// The layer complains here of any object that was left on the device.
void close_engine(Engine *engine) {
  vkDestroyCommandPool(engine->device, engine->pool, NULL);
  vkDestroyDevice(engine->device, NULL);
  PFN_vkVoidFunction destroy =
      vkGetInstanceProcAddr(engine->instance, "vkDestroyDebugUtilsMessengerEXT");
  ((PFN_vkDestroyDebugUtilsMessengerEXT)destroy)(engine->instance, engine->messenger, NULL);
  vkDestroyInstance(engine->instance, NULL);
}

static VkDeviceMemory allocate(
    const Engine *engine, VkMemoryRequirements needs, VkMemoryPropertyFlags flags) {
  VkPhysicalDeviceMemoryProperties all;
  vkGetPhysicalDeviceMemoryProperties(engine->physical, &all);
  uint32_t type = 0;
  while (
      !(needs.memoryTypeBits >> type & 1) || (all.memoryTypes[type].propertyFlags & flags) != flags)
    type++;
  VkMemoryAllocateInfo info = {.sType = VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO,
      .allocationSize = needs.size,
      .memoryTypeIndex = type};
  VkDeviceMemory memory;
  VK(vkAllocateMemory(engine->device, &info, NULL, &memory));
  return memory;
}

Buffer make_buffer(const Engine *engine, VkDeviceSize size, VkBufferUsageFlags usage) {
  Buffer buffer;
  VkBufferCreateInfo info = {
      .sType = VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO, .size = size, .usage = usage};
  VK(vkCreateBuffer(engine->device, &info, NULL, &buffer.raw));
  VkMemoryRequirements needs;
  vkGetBufferMemoryRequirements(engine->device, buffer.raw, &needs);
  buffer.memory = allocate(
      engine, needs, VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT);
  VK(vkBindBufferMemory(engine->device, buffer.raw, buffer.memory, 0));
  VK(vkMapMemory(engine->device, buffer.memory, 0, size, 0, &buffer.mapped));
  return buffer;
}

void free_buffer(const Engine *engine, Buffer buffer) {
  vkDestroyBuffer(engine->device, buffer.raw, NULL);
  vkFreeMemory(engine->device, buffer.memory, NULL);
}

Image make_image(const Engine *engine, VkFormat format, uint32_t width, uint32_t height,
    VkImageUsageFlags usage) {
  Image image = {.width = width, .height = height, .usage = usage};
  VkImageCreateInfo info = {.sType = VK_STRUCTURE_TYPE_IMAGE_CREATE_INFO,
      .imageType = VK_IMAGE_TYPE_2D,
      .format = format,
      .extent = {width, height, 1},
      .mipLevels = 1,
      .arrayLayers = 1,
      .samples = VK_SAMPLE_COUNT_1_BIT,
      .usage = usage};
  VK(vkCreateImage(engine->device, &info, NULL, &image.raw));
  VkMemoryRequirements needs;
  vkGetImageMemoryRequirements(engine->device, image.raw, &needs);
  image.memory = allocate(engine, needs, VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT);
  VK(vkBindImageMemory(engine->device, image.raw, image.memory, 0));
  return image;
}

void free_image(const Engine *engine, Image image) {
  vkDestroyImage(engine->device, image.raw, NULL);
  vkFreeMemory(engine->device, image.memory, NULL);
}

Slot make_slot(const Engine *engine) {
  Slot slot;
  VkCommandBufferAllocateInfo commands = {.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO,
      .commandPool = engine->pool,
      .commandBufferCount = 1};
  VK(vkAllocateCommandBuffers(engine->device, &commands, &slot.commands));
  VkFenceCreateInfo fence = {.sType = VK_STRUCTURE_TYPE_FENCE_CREATE_INFO};
  VK(vkCreateFence(engine->device, &fence, NULL, &slot.fence));
  return slot;
}

void free_slot(const Engine *engine, Slot slot) {
  vkDestroyFence(engine->device, slot.fence, NULL);
}

void begin_frame(Slot slot) {
  VkCommandBufferBeginInfo info = {.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO};
  VK(vkBeginCommandBuffer(slot.commands, &info));
}

static VkBufferImageCopy all_of(Image image) {
  return (VkBufferImageCopy){.imageSubresource = {VK_IMAGE_ASPECT_COLOR_BIT, 0, 0, 1},
      .imageExtent = {image.width, image.height, 1}};
}

void fill_image(Slot slot, Image image, Buffer from) {
  VkImageMemoryBarrier barrier = {.sType = VK_STRUCTURE_TYPE_IMAGE_MEMORY_BARRIER,
      .srcAccessMask = VK_ACCESS_TRANSFER_WRITE_BIT,
      .dstAccessMask = VK_ACCESS_TRANSFER_WRITE_BIT,
      .newLayout = VK_IMAGE_LAYOUT_GENERAL,
      .image = image.raw,
      .subresourceRange = {VK_IMAGE_ASPECT_COLOR_BIT, 0, 1, 0, 1}};
  vkCmdPipelineBarrier(slot.commands, VK_PIPELINE_STAGE_TRANSFER_BIT,
      VK_PIPELINE_STAGE_TRANSFER_BIT, 0, 0, NULL, 0, NULL, 1, &barrier);
  VkBufferImageCopy region = all_of(image);
  vkCmdCopyBufferToImage(slot.commands, from.raw, image.raw, VK_IMAGE_LAYOUT_GENERAL, 1, &region);
}

void read_image(Slot slot, Image image, Buffer to) {
  VkBufferImageCopy region = all_of(image);
  vkCmdCopyImageToBuffer(slot.commands, image.raw, VK_IMAGE_LAYOUT_GENERAL, to.raw, 1, &region);
}

void submit_frame(const Engine *engine, Slot slot) {
  VkMemoryBarrier barrier = {
      VK_STRUCTURE_TYPE_MEMORY_BARRIER, NULL, VK_ACCESS_MEMORY_WRITE_BIT, VK_ACCESS_HOST_READ_BIT};
  vkCmdPipelineBarrier(slot.commands, VK_PIPELINE_STAGE_ALL_COMMANDS_BIT,
      VK_PIPELINE_STAGE_HOST_BIT, 0, 1, &barrier, 0, NULL, 0, NULL);
  VK(vkEndCommandBuffer(slot.commands));
  VkSubmitInfo info = {.sType = VK_STRUCTURE_TYPE_SUBMIT_INFO,
      .commandBufferCount = 1,
      .pCommandBuffers = &slot.commands};
  VK(vkQueueSubmit(engine->queue, 1, &info, slot.fence));
}

void wait_for_frame(const Engine *engine, Slot slot) {
  VK(vkWaitForFences(engine->device, 1, &slot.fence, VK_TRUE, UINT64_MAX));
  VK(vkResetFences(engine->device, 1, &slot.fence));
}
