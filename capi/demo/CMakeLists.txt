cmake_minimum_required(VERSION 3.18)
project(restride_demo C)

find_package(restride REQUIRED)
find_package(Vulkan REQUIRED)

foreach(kind shared static)
  add_executable(frames_${kind} frames.c engine.c)
  target_compile_features(frames_${kind} PRIVATE c_std_11)
  target_link_libraries(frames_${kind} PRIVATE restride::${kind} Vulkan::Vulkan)
endforeach()
