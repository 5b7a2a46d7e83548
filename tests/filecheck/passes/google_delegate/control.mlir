// RUN: gpu-opt --split-input-file --legalize-for-delegate %s | filecheck %s

// unroll.
// CHECK-LABEL: @unroll(
// CHECK: tflgpu.tanh {{.*}} -> tensor<2x4xf32>
// CHECK: tflgpu.tanh {{.*}} -> tensor<2x4xf32>
// CHECK-NOT: tflgpu
func.func @unroll(%x: tensor<2x4xf32>) -> tensor<2x4xf32> {
  %0 = tflgpu.repeat %x count 2 : (tensor<2x4xf32>) -> tensor<2x4xf32> {
  ^bb0(%1: tensor<i32>, %2: tensor<2x4xf32>):
    %3 = tflgpu.tanh %2 : (tensor<2x4xf32>) -> tensor<2x4xf32>
    tflgpu.next %3 : tensor<2x4xf32>
  }
  func.return %0 : tensor<2x4xf32>
}

// -----

// select_between_branches.
// CHECK-LABEL: @select_between_branches(
// CHECK: tflgpu.greater {{.*}} -> tensor<i1>
// CHECK: tflgpu.tanh {{.*}} -> tensor<1x2x2x4xf32>
// CHECK: tflgpu.neg {{.*}} -> tensor<1x2x2x4xf32>
// CHECK: tflgpu.reshape {{.*}} -> tensor<1x1x1x1xi1>
// CHECK: tflgpu.cast {{.*}} -> tensor<1x1x1x1xi32>
// CHECK: tflgpu.tile {{.*}} -> tensor<1x2x2x4xi32>
// CHECK: tflgpu.cast {{.*}} -> tensor<1x2x2x4xi1>
// CHECK: tflgpu.select {{.*}} -> tensor<1x2x2x4xf32>
// CHECK-NOT: tflgpu
func.func @select_between_branches(%x: tensor<1x2x2x4xf32>, %y: tensor<f32>) -> tensor<1x2x2x4xf32> {
  %0 = tflgpu.constant dense<0.0> : tensor<f32>
  %1 = tflgpu.greater %y, %0 : (tensor<f32>, tensor<f32>) -> tensor<i1>
  %2 = tensor.extract %1[] : tensor<i1>
  %3 = scf.if %2 -> (tensor<1x2x2x4xf32>) {
    %4 = tflgpu.tanh %x : (tensor<1x2x2x4xf32>) -> tensor<1x2x2x4xf32>
    scf.yield %4 : tensor<1x2x2x4xf32>
  } else {
    %5 = tflgpu.neg %x : (tensor<1x2x2x4xf32>) -> tensor<1x2x2x4xf32>
    scf.yield %5 : tensor<1x2x2x4xf32>
  }
  func.return %3 : tensor<1x2x2x4xf32>
}
