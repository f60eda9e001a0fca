cmake_minimum_required(VERSION 3.16)
project(user C)

find_package(tagwire 99 QUIET)
if(tagwire_FOUND)
  message(FATAL_ERROR "the version file accepts any version")
endif()
find_package(tagwire ${WANTED} EXACT REQUIRED)
find_package(tagwire REQUIRED)

add_executable(shared user.c)
target_link_libraries(shared PRIVATE tagwire::tagwire)
add_executable(static user.c)
target_link_libraries(static PRIVATE tagwire::tagwire_static)
