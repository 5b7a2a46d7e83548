// RUN: gpu-opt --carry-state --split-input-file --verify-diagnostics %s | filecheck %s

// CHECK:      func.func @main(%x: tensor<4xf32>) -> tensor<4xf32>
// CHECK-SAME:   tflgpu.inputs = [#tflgpu.port<"x", 0 signature "x">]
// CHECK-SAME:   tflgpu.outputs = [#tflgpu.port<"y", 3 signature "y">]
// CHECK-NEXT:   %[[OLD:.*]] = tflgpu.read_state id "cache"
// CHECK-NEXT:   %new = tflgpu.add %[[OLD]], %x
// CHECK-NEXT:   %y = tflgpu.neg %new
// CHECK-NEXT:   tflgpu.write_state %[[OLD]], %new
// CHECK-NEXT:   func.return %y :
func.func @main(%x: tensor<4xf32>, %old: tensor<4xf32>) -> (tensor<4xf32>, tensor<4xf32>) attributes {
  tflgpu.inputs = [#tflgpu.port<"x", 0 signature "x">, #tflgpu.port<"old", 1 signature "cache">],
  tflgpu.outputs = [#tflgpu.port<"new", 2 signature "cache">, #tflgpu.port<"y", 3 signature "y">]
} {
  %new = tflgpu.add %old, %x : (tensor<4xf32>, tensor<4xf32>) -> tensor<4xf32>
  %y = tflgpu.neg %new : (tensor<4xf32>) -> tensor<4xf32>
  func.return %new, %y : tensor<4xf32>, tensor<4xf32>
}

// -----

// CHECK: carry-state found no input and output of one name and one type
func.func @main(%x: tensor<4xf32>) -> tensor<4xf32> {
  func.return %x : tensor<4xf32>
}
