// RUN: gpu-opt --expand-quantized --elide-constants --split-input-file %s | filecheck %s

!real = tensor<2x4x!tflgpu.quant<i8, 0.05:3>>
!unit = tensor<2x4x!tflgpu.quant<i8, 0.00390625:-128>>

// CHECK-LABEL: @swish(
func.func @swish(%x: !real) -> !real {
  // CHECK-NEXT: %y = tflgpu.lookup %x
  // CHECK-NEXT: func.return %y
  %gate = tflgpu.sigmoid %x : (!real) -> !unit
  %y = tflgpu.mul %x, %gate : (!real, !unit) -> !real
  func.return %y : !real
}

// -----

!real = tensor<2x4x!tflgpu.quant<i8, 0.05:3>>
!unit = tensor<2x4x!tflgpu.quant<i8, 0.00390625:-128>>

// CHECK-LABEL: @two_bytes(
func.func @two_bytes(%x: !real, %other: !real) -> !real {
  // CHECK: %gate = tflgpu.lookup %x
  // CHECK: tflgpu.rescale
  %gate = tflgpu.sigmoid %x : (!real) -> !unit
  %y = tflgpu.mul %other, %gate : (!real, !unit) -> !real
  func.return %y : !real
}

// -----

!real = tensor<2x4x!tflgpu.quant<i8, 0.05:3>>
!unit = tensor<2x4x!tflgpu.quant<i8, 0.00390625:-128>>

// The first table would have to stay.
// CHECK-LABEL: @shared_gate(
func.func @shared_gate(%x: !real) -> (!real, !unit) {
  // CHECK: %gate = tflgpu.lookup %x
  // CHECK: tflgpu.rescale
  %gate = tflgpu.sigmoid %x : (!real) -> !unit
  %y = tflgpu.mul %x, %gate : (!real, !unit) -> !real
  func.return %y, %gate : !real, !unit
}

// -----

!real = tensor<2x4x!tflgpu.quant<i8, 0.05:3>>
!gains = tensor<4x!tflgpu.quant<i8, 0.05>>

// CHECK-LABEL: @constant_by_channel(
func.func @constant_by_channel(%x: !real) -> !real {
  // CHECK: %smooth = tflgpu.lookup %x
  // CHECK: tflgpu.rescale
  %gains = tflgpu.constant dense<[10, 20, 30, 40]> : !gains
  %smooth = tflgpu.gelu %x : (!real) -> !real
  %y = tflgpu.mul %smooth, %gains : (!real, !gains) -> !real
  func.return %y : !real
}
