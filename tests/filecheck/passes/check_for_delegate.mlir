// RUN: gpu-opt --legalize-for-delegate --remarks %s 2>&1 > %t | filecheck %s

// CHECK: remark: 'tflgpu.cast' stays on the CPU as CAST: the delegate does not take int64 there (tensor 'ids')
// CHECK-NEXT: 'tflgpu.pow' stays on the CPU as POW: the delegate does not take int32 there (tensor 'powers')
// CHECK-NEXT: 'tflgpu.cast' may be wrong on the GPU as CAST: {{.*}} too large for int8 (tensor 'bytes')
// CHECK-NEXT: stays on the CPU as RESHAPE: it has a tensor of rank 5, and the delegate stops at 4 (tensor 'output_0')
// CHECK-NOT: remark
func.func @main(%x: tensor<2x4xi64>, %n: tensor<2x4xi32>) -> tensor<2x1x1x1x4xi8> {
  %ids = tflgpu.cast %x : (tensor<2x4xi64>) -> tensor<2x4xi32> loc("ids")
  %powers = tflgpu.pow %ids, %n : (tensor<2x4xi32>, tensor<2x4xi32>) -> tensor<2x4xi32> loc("powers")
  %bytes = tflgpu.cast %powers : (tensor<2x4xi32>) -> tensor<2x4xi8> loc("bytes")
  %y = tflgpu.reshape %bytes : (tensor<2x4xi8>) -> tensor<2x1x1x1x4xi8>
  func.return %y : tensor<2x1x1x1x4xi8>
}
