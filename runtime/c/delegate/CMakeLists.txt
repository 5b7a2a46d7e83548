cmake_minimum_required(VERSION 3.13)
project(model_delegate LANGUAGES C)

add_library(model_delegate SHARED model.c)
set_target_properties(model_delegate PROPERTIES C_STANDARD 99)
target_link_libraries(model_delegate PRIVATE ${CMAKE_DL_LIBS})
