// The game's own side: a raw Vulkan 1.1 device with no optional feature, under validation.
#pragma once

#include <vulkan/vulkan.h>

typedef struct {
  VkInstance instance;
  VkDebugUtilsMessengerEXT messenger;
  VkPhysicalDevice physical;
  VkDevice device;
  uint32_t family;
  VkQueue queue;
  VkCommandPool pool;
  int complaints;
} Engine;

typedef struct {
  VkBuffer raw;
  VkDeviceMemory memory;
  void *mapped;
} Buffer;

typedef struct {
  VkImage raw;
  VkDeviceMemory memory;
  uint32_t width, height;
  VkImageUsageFlags usage;
} Image;

typedef struct {
  VkCommandBuffer commands;
  VkFence fence;
} Slot;

// Each ends the program if Vulkan fails.
void open_engine(Engine *engine);
void close_engine(Engine *engine);
Buffer make_buffer(const Engine *engine, VkDeviceSize size, VkBufferUsageFlags usage);
void free_buffer(const Engine *engine, Buffer buffer);
Image make_image(const Engine *engine, VkFormat format, uint32_t width, uint32_t height,
    VkImageUsageFlags usage);
void free_image(const Engine *engine, Image image);
Slot make_slot(const Engine *engine);
void free_slot(const Engine *engine, Slot slot);

void begin_frame(Slot slot);
// Fills an image from a buffer, and leaves it in the layout GENERAL.
void fill_image(Slot slot, Image image, Buffer from);
// The image must be in the layout GENERAL.
void read_image(Slot slot, Image image, Buffer to);
void submit_frame(const Engine *engine, Slot slot);
void wait_for_frame(const Engine *engine, Slot slot);
