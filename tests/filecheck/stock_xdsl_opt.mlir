// Stock xdsl-opt finds the dialects and passes through the plugin entry point.
// RUN: xdsl-opt -p merge-padding,pool-to-mean %examples/pad_and_pool.mlir | filecheck %s

// CHECK-NOT: tflgpu.pad
// CHECK: tflgpu.conv2d %image, %weights pads [1, 1, 1, 1]
// CHECK-NEXT: tflgpu.mean %features axes [1, 2]
