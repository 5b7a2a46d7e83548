// RUN: gpu-opt --merge-projections --form-layers --elide-constants %s | filecheck %s
// RUN: gpu-opt --merge-projections --form-layers --fuse-elementwise --select-kernels=target=mali %s | filecheck %s --check-prefix=MALI

// The two products become one, whose weights stay packed.
// CHECK: %[[W:.*]] = tflgpu.quantized_constant bits 8 block 4 value elided : () -> tensor<8x4xf32>
// CHECK: %[[BOTH:.*]] = tflgpu.project %x, %[[W]]
// CHECK-NEXT: %[[Q:.*]] = tflgpu.slice %[[BOTH]] starts [0, 0, 0, 0]
// CHECK-NEXT: %k = tflgpu.slice %[[BOTH]] starts [0, 0, 0, 4]
// CHECK-NOT: tflgpu.update_slice
// CHECK: tflgpu.cached_attention %[[Q]], %old_keys, %old_values, %k, %k, %at, %at, %mask, %{{[0-9]+}} scale 0.5

// MALI: tflgpu.visible_keys %mask {kernel = #tflgpu.kernel<visible_keys,
// MALI: kernel = #tflgpu.kernel<product_fma,
// MALI: kernel = #tflgpu.kernel<attention_tiled,

!q = tensor<1x5x1x4xf32>
!c = tensor<1x256x1x4xf32>
!m = tensor<1x1x5x256xi1>

func.func @main(%x: !q, %old_keys: !c, %old_values: !c, %at: tensor<4xi32>, %mask: !m) -> (!q, !c, !c) {
  %wq = tflgpu.quantized_constant bits 8 block 16 scales "0x0000803F" value "0x000102030405060708090A0B0C0D0E0F" : () -> tensor<4x4xf32>
  %wk = tflgpu.quantized_constant bits 8 block 16 scales "0x00000040" value "0x0F0102030405060708090A0B0C0D0E00" : () -> tensor<4x4xf32>
  %q = tflgpu.fully_connected %x, %wq : (!q, tensor<4x4xf32>) -> !q
  %k = tflgpu.fully_connected %x, %wk : (!q, tensor<4x4xf32>) -> !q
  %keys = tflgpu.update_slice %old_keys, %k, %at : (!c, !q, tensor<4xi32>) -> !c
  %values = tflgpu.update_slice %old_values, %k, %at : (!c, !q, tensor<4xi32>) -> !c
  %y = tflgpu.attention %q, %keys, %values, %mask scale 0.5 : (!q, !c, !c, !m) -> !q
  func.return %y, %keys, %values : !q, !c, !c
}
