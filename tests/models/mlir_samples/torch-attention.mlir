#map = affine_map<(d0, d1, d2) -> (d0, d1)>
#map1 = affine_map<(d0, d1, d2) -> (d0, d1, d2)>
#map2 = affine_map<(d0, d1, d2) -> (d0, d1, 0)>
#map3 = affine_map<(d0, d1, d2) -> (d2)>
#map4 = affine_map<(d0) -> (d0)>
#map5 = affine_map<(d0, d1) -> (d0, 0)>
#map6 = affine_map<(d0, d1) -> (d1)>
#map7 = affine_map<(d0, d1) -> (d0, d1)>
#map8 = affine_map<(d0, d1) -> (0, d1)>
#map9 = affine_map<(d0, d1, d2, d3) -> (d2, d3)>
#map10 = affine_map<(d0, d1, d2, d3) -> (d0, d1, 0, d3)>
#map11 = affine_map<(d0, d1, d2, d3) -> (d0, d1, d2, d3)>
#map12 = affine_map<(d0, d1, d2, d3, d4) -> (d0, d1, d3, d4)>
#map13 = affine_map<(d0, d1, d2, d3, d4) -> (d0, d1, d2, d3, d4)>
#map14 = affine_map<(d0, d1, d2, d3) -> ()>
#map15 = affine_map<(d0, d1, d2, d3) -> (d0, 0, d2, d3)>
#map16 = affine_map<(d0, d1, d2, d3) -> (d0, d1, d2)>
#map17 = affine_map<(d0, d1, d2, d3) -> (d0, d1, d2, 0)>
module {
  func.func @main(%arg0: tensor<1x6xi64>, %arg1: tensor<1x6xi64>) -> tensor<1x6x8xf32> {
    %c0_i64 = arith.constant 0 : i64
    %c12 = arith.constant 12 : index
    %cst = arith.constant 0.000000e+00 : f32
    %cst_0 = arith.constant 0.000000e+00 : f64
    %cst_1 = arith.constant 0xFF800000 : f32
    %true = arith.constant true
    %cst_2 = arith.constant 1.000000e+00 : f32
    %cst_3 = arith.constant 5.000000e-01 : f32
    %cst_4 = arith.constant dense<0.000000e+00> : tensor<1x2x6x6xf32>
    %cst_5 = arith.constant dense<0.000000e+00> : tensor<f32>
    %cst_6 = arith.constant dense<0xFF800000> : tensor<f32>
    %cst_7 = arith.constant dense<true> : tensor<6x6xi1>
    %cst_8 = arith.constant dense_resource<torch_tensor_8_torch.float32_3> : tensor<8xf32>
    %cst_9 = arith.constant dense_resource<torch_tensor_8_torch.float32_2> : tensor<8xf32>
    %cst_10 = arith.constant dense_resource<torch_tensor_8_torch.float32_1> : tensor<8xf32>
    %cst_11 = arith.constant dense_resource<torch_tensor_8_8_torch.float32> : tensor<8x8xf32>
    %cst_12 = arith.constant 0.70710678118654757 : f64
    %cst_13 = arith.constant 0xFFF0000000000000 : f64
    %cst_14 = arith.constant dense_resource<torch_tensor_4_torch.float32> : tensor<4xf32>
    %cst_15 = arith.constant dense_resource<torch_tensor_16_8_torch.float32> : tensor<16x8xf32>
    %cst_16 = arith.constant 1.000000e-05 : f64
    %cst_17 = arith.constant dense_resource<torch_tensor_8_torch.float32> : tensor<8xf32>
    %cst_18 = arith.constant dense_resource<torch_tensor_12_8_torch.float32> : tensor<12x8xf32>
    %cst_19 = arith.constant 8.000000e+00 : f32
    %cst_20 = arith.constant 1.41421354 : f32
    %cst_21 = arith.constant 8.000000e+00 : f64
    %0 = tensor.empty() : tensor<1x6x8xf32>
    %1 = linalg.generic {indexing_maps = [#map, #map1], iterator_types = ["parallel", "parallel", "parallel"]} ins(%arg0 : tensor<1x6xi64>) outs(%0 : tensor<1x6x8xf32>) {
    ^bb0(%in: i64, %out: f32):
      %105 = arith.index_cast %in : i64 to index
      %106 = linalg.index 2 : index
      %107 = arith.cmpi slt, %105, %c12 : index
      cf.assert %107, "index must be smaller than dim size"
      %108 = arith.cmpi sge, %in, %c0_i64 : i64
      cf.assert %108, "index must be larger or equal to 0"
      %extracted = tensor.extract %cst_18[%105, %106] : tensor<12x8xf32>
      linalg.yield %extracted : f32
    } -> tensor<1x6x8xf32>
    %2 = linalg.generic {indexing_maps = [#map1, #map1, #map1], iterator_types = ["parallel", "parallel", "parallel"]} ins(%1, %1 : tensor<1x6x8xf32>, tensor<1x6x8xf32>) outs(%0 : tensor<1x6x8xf32>) {
    ^bb0(%in: f32, %in_47: f32, %out: f32):
      %105 = arith.mulf %in, %in_47 : f32
      linalg.yield %105 : f32
    } -> tensor<1x6x8xf32>
    %3 = tensor.empty() : tensor<1x6x1xf32>
    %4 = linalg.fill ins(%cst : f32) outs(%3 : tensor<1x6x1xf32>) -> tensor<1x6x1xf32>
    %5 = linalg.generic {indexing_maps = [#map1, #map2], iterator_types = ["parallel", "parallel", "reduction"]} ins(%2 : tensor<1x6x8xf32>) outs(%4 : tensor<1x6x1xf32>) {
    ^bb0(%in: f32, %out: f32):
      %105 = arith.addf %in, %out : f32
      linalg.yield %105 : f32
    } -> tensor<1x6x1xf32>
    %6 = linalg.generic {indexing_maps = [#map1, #map1], iterator_types = ["parallel", "parallel", "parallel"]} ins(%5 : tensor<1x6x1xf32>) outs(%3 : tensor<1x6x1xf32>) {
    ^bb0(%in: f32, %out: f32):
      %105 = arith.divf %in, %cst_19 : f32
      linalg.yield %105 : f32
    } -> tensor<1x6x1xf32>
    %7 = linalg.generic {indexing_maps = [#map1, #map1], iterator_types = ["parallel", "parallel", "parallel"]} ins(%6 : tensor<1x6x1xf32>) outs(%3 : tensor<1x6x1xf32>) {
    ^bb0(%in: f32, %out: f32):
      %105 = arith.truncf %cst_16 : f64 to f32
      %106 = arith.addf %in, %105 : f32
      linalg.yield %106 : f32
    } -> tensor<1x6x1xf32>
    %8 = linalg.generic {indexing_maps = [#map1, #map1], iterator_types = ["parallel", "parallel", "parallel"]} ins(%7 : tensor<1x6x1xf32>) outs(%3 : tensor<1x6x1xf32>) {
    ^bb0(%in: f32, %out: f32):
      %105 = math.rsqrt %in : f32
      linalg.yield %105 : f32
    } -> tensor<1x6x1xf32>
    %9 = linalg.generic {indexing_maps = [#map1, #map2, #map1], iterator_types = ["parallel", "parallel", "parallel"]} ins(%1, %8 : tensor<1x6x8xf32>, tensor<1x6x1xf32>) outs(%0 : tensor<1x6x8xf32>) {
    ^bb0(%in: f32, %in_47: f32, %out: f32):
      %105 = arith.mulf %in, %in_47 : f32
      linalg.yield %105 : f32
    } -> tensor<1x6x8xf32>
    %10 = linalg.generic {indexing_maps = [#map1, #map3, #map1], iterator_types = ["parallel", "parallel", "parallel"]} ins(%9, %cst_17 : tensor<1x6x8xf32>, tensor<8xf32>) outs(%0 : tensor<1x6x8xf32>) {
    ^bb0(%in: f32, %in_47: f32, %out: f32):
      %105 = arith.mulf %in, %in_47 : f32
      linalg.yield %105 : f32
    } -> tensor<1x6x8xf32>
    %11 = tensor.empty() : tensor<8x16xf32>
    %transposed = linalg.transpose ins(%cst_15 : tensor<16x8xf32>) outs(%11 : tensor<8x16xf32>) permutation = [1, 0] 
    %collapsed = tensor.collapse_shape %10 [[0, 1], [2]] : tensor<1x6x8xf32> into tensor<6x8xf32>
    %12 = tensor.empty() : tensor<6x16xf32>
    %13 = linalg.fill ins(%cst : f32) outs(%12 : tensor<6x16xf32>) -> tensor<6x16xf32>
    %14 = linalg.matmul ins(%collapsed, %transposed : tensor<6x8xf32>, tensor<8x16xf32>) outs(%13 : tensor<6x16xf32>) -> tensor<6x16xf32>
    %expanded = tensor.expand_shape %14 [[0, 1], [2, 3]] output_shape [1, 6, 4, 4] : tensor<6x16xf32> into tensor<1x6x4x4xf32>
    %15 = tensor.empty() : tensor<1x4x6x4xf32>
    %transposed_22 = linalg.transpose ins(%expanded : tensor<1x6x4x4xf32>) outs(%15 : tensor<1x4x6x4xf32>) permutation = [0, 2, 1, 3] 
    %extracted_slice = tensor.extract_slice %transposed_22[0, 0, 0, 0] [1, 2, 6, 4] [1, 1, 1, 1] : tensor<1x4x6x4xf32> to tensor<1x2x6x4xf32>
    %extracted_slice_23 = tensor.extract_slice %transposed_22[0, 2, 0, 0] [1, 1, 6, 4] [1, 1, 1, 1] : tensor<1x4x6x4xf32> to tensor<1x1x6x4xf32>
    %extracted_slice_24 = tensor.extract_slice %transposed_22[0, 3, 0, 0] [1, 1, 6, 4] [1, 1, 1, 1] : tensor<1x4x6x4xf32> to tensor<1x1x6x4xf32>
    %16 = tensor.empty() : tensor<6xf32>
    %17 = linalg.generic {indexing_maps = [#map4], iterator_types = ["parallel"]} outs(%16 : tensor<6xf32>) {
    ^bb0(%out: f32):
      %105 = linalg.index 0 : index
      %106 = arith.index_cast %105 : index to i64
      %107 = arith.sitofp %106 : i64 to f32
      %108 = arith.addf %107, %cst : f32
      linalg.yield %108 : f32
    } -> tensor<6xf32>
    %expanded_25 = tensor.expand_shape %17 [[0, 1]] output_shape [6, 1] : tensor<6xf32> into tensor<6x1xf32>
    %18 = tensor.empty() : tensor<6x4xf32>
    %19 = linalg.generic {indexing_maps = [#map5, #map6, #map7], iterator_types = ["parallel", "parallel"]} ins(%expanded_25, %cst_14 : tensor<6x1xf32>, tensor<4xf32>) outs(%18 : tensor<6x4xf32>) {
    ^bb0(%in: f32, %in_47: f32, %out: f32):
      %105 = arith.mulf %in, %in_47 : f32
      linalg.yield %105 : f32
    } -> tensor<6x4xf32>
    %20 = tensor.empty() : tensor<6xi64>
    %21 = linalg.generic {indexing_maps = [#map4], iterator_types = ["parallel"]} outs(%20 : tensor<6xi64>) {
    ^bb0(%out: i64):
      %105 = linalg.index 0 : index
      %106 = arith.index_cast %105 : index to i64
      linalg.yield %106 : i64
    } -> tensor<6xi64>
    %expanded_26 = tensor.expand_shape %21 [[0, 1]] output_shape [1, 6] : tensor<6xi64> into tensor<1x6xi64>
    %expanded_27 = tensor.expand_shape %21 [[0, 1]] output_shape [6, 1] : tensor<6xi64> into tensor<6x1xi64>
    %22 = tensor.empty() : tensor<6x6xi64>
    %23 = linalg.generic {indexing_maps = [#map8, #map5, #map7], iterator_types = ["parallel", "parallel"]} ins(%expanded_26, %expanded_27 : tensor<1x6xi64>, tensor<6x1xi64>) outs(%22 : tensor<6x6xi64>) {
    ^bb0(%in: i64, %in_47: i64, %out: i64):
      %105 = arith.subi %in, %in_47 : i64
      linalg.yield %105 : i64
    } -> tensor<6x6xi64>
    %24 = tensor.empty() : tensor<6x6xi1>
    %25 = linalg.generic {indexing_maps = [#map7, #map7], iterator_types = ["parallel", "parallel"]} ins(%23 : tensor<6x6xi64>) outs(%24 : tensor<6x6xi1>) {
    ^bb0(%in: i64, %out: i1):
      %105 = arith.cmpi sle, %in, %c0_i64 : i64
      linalg.yield %105 : i1
    } -> tensor<6x6xi1>
    %26 = linalg.generic {indexing_maps = [#map7, #map7, #map7], iterator_types = ["parallel", "parallel"]} ins(%25, %cst_7 : tensor<6x6xi1>, tensor<6x6xi1>) outs(%24 : tensor<6x6xi1>) {
    ^bb0(%in: i1, %in_47: i1, %out: i1):
      %105 = arith.andi %in, %in_47 : i1
      linalg.yield %105 : i1
    } -> tensor<6x6xi1>
    %27 = tensor.empty() : tensor<1x6xi1>
    %28 = linalg.generic {indexing_maps = [#map7, #map7], iterator_types = ["parallel", "parallel"]} ins(%arg1 : tensor<1x6xi64>) outs(%27 : tensor<1x6xi1>) {
    ^bb0(%in: i64, %out: i1):
      %105 = arith.cmpi ne, %in, %c0_i64 : i64
      linalg.yield %105 : i1
    } -> tensor<1x6xi1>
    %expanded_28 = tensor.expand_shape %28 [[0], [1, 2, 3]] output_shape [1, 1, 1, 6] : tensor<1x6xi1> into tensor<1x1x1x6xi1>
    %29 = tensor.empty() : tensor<1x1x6x6xi1>
    %30 = linalg.generic {indexing_maps = [#map9, #map10, #map11], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%26, %expanded_28 : tensor<6x6xi1>, tensor<1x1x1x6xi1>) outs(%29 : tensor<1x1x6x6xi1>) {
    ^bb0(%in: i1, %in_47: i1, %out: i1):
      %105 = arith.andi %in, %in_47 : i1
      linalg.yield %105 : i1
    } -> tensor<1x1x6x6xi1>
    %31 = linalg.generic {indexing_maps = [#map7, #map7], iterator_types = ["parallel", "parallel"]} ins(%19 : tensor<6x4xf32>) outs(%18 : tensor<6x4xf32>) {
    ^bb0(%in: f32, %out: f32):
      %105 = math.cos %in : f32
      linalg.yield %105 : f32
    } -> tensor<6x4xf32>
    %32 = tensor.empty() : tensor<1x2x6x4xf32>
    %33 = linalg.generic {indexing_maps = [#map11, #map9, #map11], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%extracted_slice, %31 : tensor<1x2x6x4xf32>, tensor<6x4xf32>) outs(%32 : tensor<1x2x6x4xf32>) {
    ^bb0(%in: f32, %in_47: f32, %out: f32):
      %105 = arith.mulf %in, %in_47 : f32
      linalg.yield %105 : f32
    } -> tensor<1x2x6x4xf32>
    %extracted_slice_29 = tensor.extract_slice %extracted_slice[0, 0, 0, 2] [1, 2, 6, 2] [1, 1, 1, 1] : tensor<1x2x6x4xf32> to tensor<1x2x6x2xf32>
    %34 = tensor.empty() : tensor<1x2x6x2xf32>
    %35 = linalg.generic {indexing_maps = [#map11, #map11], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%extracted_slice_29 : tensor<1x2x6x2xf32>) outs(%34 : tensor<1x2x6x2xf32>) {
    ^bb0(%in: f32, %out: f32):
      %105 = arith.negf %in : f32
      linalg.yield %105 : f32
    } -> tensor<1x2x6x2xf32>
    %extracted_slice_30 = tensor.extract_slice %extracted_slice[0, 0, 0, 0] [1, 2, 6, 2] [1, 1, 1, 1] : tensor<1x2x6x4xf32> to tensor<1x2x6x2xf32>
    %concat = tensor.concat dim(3) %35, %extracted_slice_30 : (tensor<1x2x6x2xf32>, tensor<1x2x6x2xf32>) -> tensor<1x2x6x4xf32>
    %36 = linalg.generic {indexing_maps = [#map7, #map7], iterator_types = ["parallel", "parallel"]} ins(%19 : tensor<6x4xf32>) outs(%18 : tensor<6x4xf32>) {
    ^bb0(%in: f32, %out: f32):
      %105 = math.sin %in : f32
      linalg.yield %105 : f32
    } -> tensor<6x4xf32>
    %37 = linalg.generic {indexing_maps = [#map11, #map9, #map11], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%concat, %36 : tensor<1x2x6x4xf32>, tensor<6x4xf32>) outs(%32 : tensor<1x2x6x4xf32>) {
    ^bb0(%in: f32, %in_47: f32, %out: f32):
      %105 = arith.mulf %in, %in_47 : f32
      linalg.yield %105 : f32
    } -> tensor<1x2x6x4xf32>
    %38 = linalg.generic {indexing_maps = [#map11, #map11, #map11], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%33, %37 : tensor<1x2x6x4xf32>, tensor<1x2x6x4xf32>) outs(%32 : tensor<1x2x6x4xf32>) {
    ^bb0(%in: f32, %in_47: f32, %out: f32):
      %105 = arith.addf %in, %in_47 : f32
      linalg.yield %105 : f32
    } -> tensor<1x2x6x4xf32>
    %39 = tensor.empty() : tensor<1x1x6x4xf32>
    %40 = linalg.generic {indexing_maps = [#map11, #map9, #map11], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%extracted_slice_23, %31 : tensor<1x1x6x4xf32>, tensor<6x4xf32>) outs(%39 : tensor<1x1x6x4xf32>) {
    ^bb0(%in: f32, %in_47: f32, %out: f32):
      %105 = arith.mulf %in, %in_47 : f32
      linalg.yield %105 : f32
    } -> tensor<1x1x6x4xf32>
    %extracted_slice_31 = tensor.extract_slice %extracted_slice_23[0, 0, 0, 2] [1, 1, 6, 2] [1, 1, 1, 1] : tensor<1x1x6x4xf32> to tensor<1x1x6x2xf32>
    %41 = tensor.empty() : tensor<1x1x6x2xf32>
    %42 = linalg.generic {indexing_maps = [#map11, #map11], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%extracted_slice_31 : tensor<1x1x6x2xf32>) outs(%41 : tensor<1x1x6x2xf32>) {
    ^bb0(%in: f32, %out: f32):
      %105 = arith.negf %in : f32
      linalg.yield %105 : f32
    } -> tensor<1x1x6x2xf32>
    %extracted_slice_32 = tensor.extract_slice %extracted_slice_23[0, 0, 0, 0] [1, 1, 6, 2] [1, 1, 1, 1] : tensor<1x1x6x4xf32> to tensor<1x1x6x2xf32>
    %concat_33 = tensor.concat dim(3) %42, %extracted_slice_32 : (tensor<1x1x6x2xf32>, tensor<1x1x6x2xf32>) -> tensor<1x1x6x4xf32>
    %43 = linalg.generic {indexing_maps = [#map11, #map9, #map11], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%concat_33, %36 : tensor<1x1x6x4xf32>, tensor<6x4xf32>) outs(%39 : tensor<1x1x6x4xf32>) {
    ^bb0(%in: f32, %in_47: f32, %out: f32):
      %105 = arith.mulf %in, %in_47 : f32
      linalg.yield %105 : f32
    } -> tensor<1x1x6x4xf32>
    %44 = linalg.generic {indexing_maps = [#map11, #map11, #map11], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%40, %43 : tensor<1x1x6x4xf32>, tensor<1x1x6x4xf32>) outs(%39 : tensor<1x1x6x4xf32>) {
    ^bb0(%in: f32, %in_47: f32, %out: f32):
      %105 = arith.addf %in, %in_47 : f32
      linalg.yield %105 : f32
    } -> tensor<1x1x6x4xf32>
    %45 = tensor.empty() : tensor<1x1x2x6x4xf32>
    %46 = linalg.generic {indexing_maps = [#map12, #map13], iterator_types = ["parallel", "parallel", "parallel", "parallel", "parallel"]} ins(%44 : tensor<1x1x6x4xf32>) outs(%45 : tensor<1x1x2x6x4xf32>) {
    ^bb0(%in: f32, %out: f32):
      linalg.yield %in : f32
    } -> tensor<1x1x2x6x4xf32>
    %collapsed_34 = tensor.collapse_shape %46 [[0], [1, 2], [3], [4]] : tensor<1x1x2x6x4xf32> into tensor<1x2x6x4xf32>
    %47 = linalg.generic {indexing_maps = [#map12, #map13], iterator_types = ["parallel", "parallel", "parallel", "parallel", "parallel"]} ins(%extracted_slice_24 : tensor<1x1x6x4xf32>) outs(%45 : tensor<1x1x2x6x4xf32>) {
    ^bb0(%in: f32, %out: f32):
      linalg.yield %in : f32
    } -> tensor<1x1x2x6x4xf32>
    %48 = tensor.empty() : tensor<1x1x6x6xf32>
    %49 = linalg.generic {indexing_maps = [#map11, #map14, #map14, #map11], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%30, %cst_5, %cst_6 : tensor<1x1x6x6xi1>, tensor<f32>, tensor<f32>) outs(%48 : tensor<1x1x6x6xf32>) {
    ^bb0(%in: i1, %in_47: f32, %in_48: f32, %out: f32):
      %105 = arith.select %in, %in_47, %in_48 : f32
      linalg.yield %105 : f32
    } -> tensor<1x1x6x6xf32>
    %50 = linalg.generic {indexing_maps = [#map11, #map11], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%38 : tensor<1x2x6x4xf32>) outs(%32 : tensor<1x2x6x4xf32>) {
    ^bb0(%in: f32, %out: f32):
      %105 = arith.truncf %cst_12 : f64 to f32
      %106 = arith.mulf %in, %105 : f32
      linalg.yield %106 : f32
    } -> tensor<1x2x6x4xf32>
    %51 = tensor.empty() : tensor<1x2x4x6xf32>
    %transposed_35 = linalg.transpose ins(%collapsed_34 : tensor<1x2x6x4xf32>) outs(%51 : tensor<1x2x4x6xf32>) permutation = [0, 1, 3, 2] 
    %52 = linalg.generic {indexing_maps = [#map11, #map11], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%transposed_35 : tensor<1x2x4x6xf32>) outs(%51 : tensor<1x2x4x6xf32>) {
    ^bb0(%in: f32, %out: f32):
      %105 = arith.truncf %cst_12 : f64 to f32
      %106 = arith.mulf %in, %105 : f32
      linalg.yield %106 : f32
    } -> tensor<1x2x4x6xf32>
    %collapsed_36 = tensor.collapse_shape %50 [[0, 1], [2], [3]] : tensor<1x2x6x4xf32> into tensor<2x6x4xf32>
    %collapsed_37 = tensor.collapse_shape %52 [[0, 1], [2], [3]] : tensor<1x2x4x6xf32> into tensor<2x4x6xf32>
    %53 = tensor.empty() : tensor<2x6x6xf32>
    %54 = linalg.fill ins(%cst : f32) outs(%53 : tensor<2x6x6xf32>) -> tensor<2x6x6xf32>
    %55 = linalg.batch_matmul ins(%collapsed_36, %collapsed_37 : tensor<2x6x4xf32>, tensor<2x4x6xf32>) outs(%54 : tensor<2x6x6xf32>) -> tensor<2x6x6xf32>
    %expanded_38 = tensor.expand_shape %55 [[0, 1], [2], [3]] output_shape [1, 2, 6, 6] : tensor<2x6x6xf32> into tensor<1x2x6x6xf32>
    %56 = tensor.empty() : tensor<1x2x6x6xf32>
    %57 = linalg.generic {indexing_maps = [#map11, #map15, #map11], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%expanded_38, %49 : tensor<1x2x6x6xf32>, tensor<1x1x6x6xf32>) outs(%56 : tensor<1x2x6x6xf32>) {
    ^bb0(%in: f32, %in_47: f32, %out: f32):
      %105 = arith.addf %in, %in_47 : f32
      linalg.yield %105 : f32
    } -> tensor<1x2x6x6xf32>
    %58 = tensor.empty() : tensor<1x2x6xi64>
    %59 = linalg.fill ins(%c0_i64 : i64) outs(%58 : tensor<1x2x6xi64>) -> tensor<1x2x6xi64>
    %60 = tensor.empty() : tensor<1x2x6xf32>
    %61 = linalg.fill ins(%cst_1 : f32) outs(%60 : tensor<1x2x6xf32>) -> tensor<1x2x6xf32>
    %62:2 = linalg.generic {indexing_maps = [#map11, #map16, #map16], iterator_types = ["parallel", "parallel", "parallel", "reduction"]} ins(%57 : tensor<1x2x6x6xf32>) outs(%61, %59 : tensor<1x2x6xf32>, tensor<1x2x6xi64>) {
    ^bb0(%in: f32, %out: f32, %out_47: i64):
      %105 = linalg.index 3 : index
      %106 = arith.index_cast %105 : index to i64
      %107 = arith.maximumf %in, %out : f32
      %108 = arith.cmpf ogt, %in, %out : f32
      %109 = arith.select %108, %106, %out_47 : i64
      linalg.yield %107, %109 : f32, i64
    } -> (tensor<1x2x6xf32>, tensor<1x2x6xi64>)
    %expanded_39 = tensor.expand_shape %62#0 [[0], [1], [2, 3]] output_shape [1, 2, 6, 1] : tensor<1x2x6xf32> into tensor<1x2x6x1xf32>
    %63 = linalg.generic {indexing_maps = [#map11, #map17, #map11], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%57, %expanded_39 : tensor<1x2x6x6xf32>, tensor<1x2x6x1xf32>) outs(%56 : tensor<1x2x6x6xf32>) {
    ^bb0(%in: f32, %in_47: f32, %out: f32):
      %105 = arith.subf %in, %in_47 : f32
      linalg.yield %105 : f32
    } -> tensor<1x2x6x6xf32>
    %64 = linalg.generic {indexing_maps = [#map11, #map11], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%63 : tensor<1x2x6x6xf32>) outs(%56 : tensor<1x2x6x6xf32>) {
    ^bb0(%in: f32, %out: f32):
      %105 = math.exp %in : f32
      linalg.yield %105 : f32
    } -> tensor<1x2x6x6xf32>
    %65 = tensor.empty() : tensor<1x2x6x1xf32>
    %66 = linalg.fill ins(%cst : f32) outs(%65 : tensor<1x2x6x1xf32>) -> tensor<1x2x6x1xf32>
    %67 = linalg.generic {indexing_maps = [#map11, #map17], iterator_types = ["parallel", "parallel", "parallel", "reduction"]} ins(%64 : tensor<1x2x6x6xf32>) outs(%66 : tensor<1x2x6x1xf32>) {
    ^bb0(%in: f32, %out: f32):
      %105 = arith.addf %in, %out : f32
      linalg.yield %105 : f32
    } -> tensor<1x2x6x1xf32>
    %68 = linalg.generic {indexing_maps = [#map11, #map17, #map11], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%64, %67 : tensor<1x2x6x6xf32>, tensor<1x2x6x1xf32>) outs(%56 : tensor<1x2x6x6xf32>) {
    ^bb0(%in: f32, %in_47: f32, %out: f32):
      %105 = arith.divf %in, %in_47 : f32
      linalg.yield %105 : f32
    } -> tensor<1x2x6x6xf32>
    %69 = tensor.empty() : tensor<1x2x6x6xi1>
    %70 = linalg.generic {indexing_maps = [#map11, #map11], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%57 : tensor<1x2x6x6xf32>) outs(%69 : tensor<1x2x6x6xi1>) {
    ^bb0(%in: f32, %out: i1):
      %105 = arith.extf %in : f32 to f64
      %106 = arith.cmpf oeq, %105, %cst_13 : f64
      linalg.yield %106 : i1
    } -> tensor<1x2x6x6xi1>
    %71 = tensor.empty() : tensor<1x2x6x1xi1>
    %72 = linalg.fill ins(%true : i1) outs(%71 : tensor<1x2x6x1xi1>) -> tensor<1x2x6x1xi1>
    %73 = linalg.generic {indexing_maps = [#map11, #map17], iterator_types = ["parallel", "parallel", "parallel", "reduction"]} ins(%70 : tensor<1x2x6x6xi1>) outs(%72 : tensor<1x2x6x1xi1>) {
    ^bb0(%in: i1, %out: i1):
      %105 = arith.andi %in, %out : i1
      linalg.yield %105 : i1
    } -> tensor<1x2x6x1xi1>
    %74 = linalg.generic {indexing_maps = [#map17, #map11, #map11, #map11], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%73, %cst_4, %68 : tensor<1x2x6x1xi1>, tensor<1x2x6x6xf32>, tensor<1x2x6x6xf32>) outs(%56 : tensor<1x2x6x6xf32>) {
    ^bb0(%in: i1, %in_47: f32, %in_48: f32, %out: f32):
      %105 = arith.select %in, %in_47, %in_48 : f32
      linalg.yield %105 : f32
    } -> tensor<1x2x6x6xf32>
    %collapsed_40 = tensor.collapse_shape %74 [[0, 1], [2], [3]] : tensor<1x2x6x6xf32> into tensor<2x6x6xf32>
    %collapsed_41 = tensor.collapse_shape %47 [[0, 1, 2], [3], [4]] : tensor<1x1x2x6x4xf32> into tensor<2x6x4xf32>
    %75 = tensor.empty() : tensor<2x6x4xf32>
    %76 = linalg.fill ins(%cst : f32) outs(%75 : tensor<2x6x4xf32>) -> tensor<2x6x4xf32>
    %77 = linalg.batch_matmul ins(%collapsed_40, %collapsed_41 : tensor<2x6x6xf32>, tensor<2x6x4xf32>) outs(%76 : tensor<2x6x4xf32>) -> tensor<2x6x4xf32>
    %expanded_42 = tensor.expand_shape %77 [[0, 1], [2], [3]] output_shape [1, 2, 6, 4] : tensor<2x6x4xf32> into tensor<1x2x6x4xf32>
    %78 = tensor.empty() : tensor<1x6x2x4xf32>
    %transposed_43 = linalg.transpose ins(%expanded_42 : tensor<1x2x6x4xf32>) outs(%78 : tensor<1x6x2x4xf32>) permutation = [0, 2, 1, 3] 
    %collapsed_44 = tensor.collapse_shape %transposed_43 [[0, 1], [2, 3]] : tensor<1x6x2x4xf32> into tensor<6x8xf32>
    %79 = tensor.empty() : tensor<8x8xf32>
    %transposed_45 = linalg.transpose ins(%cst_11 : tensor<8x8xf32>) outs(%79 : tensor<8x8xf32>) permutation = [1, 0] 
    %80 = tensor.empty() : tensor<6x8xf32>
    %81 = linalg.fill ins(%cst : f32) outs(%80 : tensor<6x8xf32>) -> tensor<6x8xf32>
    %82 = linalg.matmul ins(%collapsed_44, %transposed_45 : tensor<6x8xf32>, tensor<8x8xf32>) outs(%81 : tensor<6x8xf32>) -> tensor<6x8xf32>
    %83 = linalg.generic {indexing_maps = [#map7, #map6, #map7], iterator_types = ["parallel", "parallel"]} ins(%82, %cst_10 : tensor<6x8xf32>, tensor<8xf32>) outs(%80 : tensor<6x8xf32>) {
    ^bb0(%in: f32, %in_47: f32, %out: f32):
      %105 = arith.addf %in, %in_47 : f32
      linalg.yield %105 : f32
    } -> tensor<6x8xf32>
    %expanded_46 = tensor.expand_shape %83 [[0, 1], [2]] output_shape [1, 6, 8] : tensor<6x8xf32> into tensor<1x6x8xf32>
    %84 = linalg.generic {indexing_maps = [#map1, #map1], iterator_types = ["parallel", "parallel", "parallel"]} ins(%expanded_46 : tensor<1x6x8xf32>) outs(%0 : tensor<1x6x8xf32>) {
    ^bb0(%in: f32, %out: f32):
      %105 = arith.divf %in, %cst_20 : f32
      %106 = math.erf %105 : f32
      %107 = arith.addf %106, %cst_2 : f32
      %108 = arith.mulf %107, %cst_3 : f32
      %109 = arith.mulf %in, %108 : f32
      linalg.yield %109 : f32
    } -> tensor<1x6x8xf32>
    %85 = linalg.generic {indexing_maps = [#map1, #map1, #map1], iterator_types = ["parallel", "parallel", "parallel"]} ins(%1, %84 : tensor<1x6x8xf32>, tensor<1x6x8xf32>) outs(%0 : tensor<1x6x8xf32>) {
    ^bb0(%in: f32, %in_47: f32, %out: f32):
      %105 = arith.addf %in, %in_47 : f32
      linalg.yield %105 : f32
    } -> tensor<1x6x8xf32>
    %86 = tensor.empty() : tensor<1x6x8xf64>
    %87 = linalg.generic {indexing_maps = [#map1, #map1], iterator_types = ["parallel", "parallel", "parallel"]} ins(%85 : tensor<1x6x8xf32>) outs(%86 : tensor<1x6x8xf64>) {
    ^bb0(%in: f32, %out: f64):
      %105 = arith.extf %in : f32 to f64
      linalg.yield %105 : f64
    } -> tensor<1x6x8xf64>
    %88 = tensor.empty() : tensor<1x6x1xf64>
    %89 = linalg.fill ins(%cst_0 : f64) outs(%88 : tensor<1x6x1xf64>) -> tensor<1x6x1xf64>
    %90 = linalg.generic {indexing_maps = [#map1, #map2], iterator_types = ["parallel", "parallel", "reduction"]} ins(%87 : tensor<1x6x8xf64>) outs(%89 : tensor<1x6x1xf64>) {
    ^bb0(%in: f64, %out: f64):
      %105 = arith.addf %in, %out : f64
      linalg.yield %105 : f64
    } -> tensor<1x6x1xf64>
    %91 = linalg.generic {indexing_maps = [#map1, #map1], iterator_types = ["parallel", "parallel", "parallel"]} ins(%90 : tensor<1x6x1xf64>) outs(%88 : tensor<1x6x1xf64>) {
    ^bb0(%in: f64, %out: f64):
      %105 = arith.divf %in, %cst_21 : f64
      linalg.yield %105 : f64
    } -> tensor<1x6x1xf64>
    %92 = linalg.generic {indexing_maps = [#map1, #map2, #map1], iterator_types = ["parallel", "parallel", "parallel"]} ins(%87, %91 : tensor<1x6x8xf64>, tensor<1x6x1xf64>) outs(%86 : tensor<1x6x8xf64>) {
    ^bb0(%in: f64, %in_47: f64, %out: f64):
      %105 = arith.subf %in, %in_47 : f64
      linalg.yield %105 : f64
    } -> tensor<1x6x8xf64>
    %93 = linalg.generic {indexing_maps = [#map1, #map1, #map1], iterator_types = ["parallel", "parallel", "parallel"]} ins(%92, %92 : tensor<1x6x8xf64>, tensor<1x6x8xf64>) outs(%86 : tensor<1x6x8xf64>) {
    ^bb0(%in: f64, %in_47: f64, %out: f64):
      %105 = arith.mulf %in, %in_47 : f64
      linalg.yield %105 : f64
    } -> tensor<1x6x8xf64>
    %94 = linalg.generic {indexing_maps = [#map1, #map2], iterator_types = ["parallel", "parallel", "reduction"]} ins(%93 : tensor<1x6x8xf64>) outs(%89 : tensor<1x6x1xf64>) {
    ^bb0(%in: f64, %out: f64):
      %105 = arith.addf %in, %out : f64
      linalg.yield %105 : f64
    } -> tensor<1x6x1xf64>
    %95 = linalg.generic {indexing_maps = [#map1, #map1], iterator_types = ["parallel", "parallel", "parallel"]} ins(%94 : tensor<1x6x1xf64>) outs(%88 : tensor<1x6x1xf64>) {
    ^bb0(%in: f64, %out: f64):
      %105 = arith.divf %in, %cst_21 : f64
      linalg.yield %105 : f64
    } -> tensor<1x6x1xf64>
    %96 = linalg.generic {indexing_maps = [#map1, #map1], iterator_types = ["parallel", "parallel", "parallel"]} ins(%95 : tensor<1x6x1xf64>) outs(%3 : tensor<1x6x1xf32>) {
    ^bb0(%in: f64, %out: f32):
      %105 = arith.truncf %in : f64 to f32
      linalg.yield %105 : f32
    } -> tensor<1x6x1xf32>
    %97 = linalg.generic {indexing_maps = [#map1, #map2], iterator_types = ["parallel", "parallel", "reduction"]} ins(%85 : tensor<1x6x8xf32>) outs(%4 : tensor<1x6x1xf32>) {
    ^bb0(%in: f32, %out: f32):
      %105 = arith.addf %in, %out : f32
      linalg.yield %105 : f32
    } -> tensor<1x6x1xf32>
    %98 = linalg.generic {indexing_maps = [#map1, #map1], iterator_types = ["parallel", "parallel", "parallel"]} ins(%97 : tensor<1x6x1xf32>) outs(%3 : tensor<1x6x1xf32>) {
    ^bb0(%in: f32, %out: f32):
      %105 = arith.divf %in, %cst_19 : f32
      linalg.yield %105 : f32
    } -> tensor<1x6x1xf32>
    %99 = linalg.generic {indexing_maps = [#map1, #map1], iterator_types = ["parallel", "parallel", "parallel"]} ins(%96 : tensor<1x6x1xf32>) outs(%3 : tensor<1x6x1xf32>) {
    ^bb0(%in: f32, %out: f32):
      %105 = arith.truncf %cst_16 : f64 to f32
      %106 = arith.addf %in, %105 : f32
      linalg.yield %106 : f32
    } -> tensor<1x6x1xf32>
    %100 = linalg.generic {indexing_maps = [#map1, #map1], iterator_types = ["parallel", "parallel", "parallel"]} ins(%99 : tensor<1x6x1xf32>) outs(%3 : tensor<1x6x1xf32>) {
    ^bb0(%in: f32, %out: f32):
      %105 = math.rsqrt %in : f32
      linalg.yield %105 : f32
    } -> tensor<1x6x1xf32>
    %101 = linalg.generic {indexing_maps = [#map1, #map2, #map1], iterator_types = ["parallel", "parallel", "parallel"]} ins(%85, %98 : tensor<1x6x8xf32>, tensor<1x6x1xf32>) outs(%0 : tensor<1x6x8xf32>) {
    ^bb0(%in: f32, %in_47: f32, %out: f32):
      %105 = arith.subf %in, %in_47 : f32
      linalg.yield %105 : f32
    } -> tensor<1x6x8xf32>
    %102 = linalg.generic {indexing_maps = [#map1, #map2, #map1], iterator_types = ["parallel", "parallel", "parallel"]} ins(%101, %100 : tensor<1x6x8xf32>, tensor<1x6x1xf32>) outs(%0 : tensor<1x6x8xf32>) {
    ^bb0(%in: f32, %in_47: f32, %out: f32):
      %105 = arith.mulf %in, %in_47 : f32
      linalg.yield %105 : f32
    } -> tensor<1x6x8xf32>
    %103 = linalg.generic {indexing_maps = [#map1, #map3, #map1], iterator_types = ["parallel", "parallel", "parallel"]} ins(%102, %cst_9 : tensor<1x6x8xf32>, tensor<8xf32>) outs(%0 : tensor<1x6x8xf32>) {
    ^bb0(%in: f32, %in_47: f32, %out: f32):
      %105 = arith.mulf %in, %in_47 : f32
      linalg.yield %105 : f32
    } -> tensor<1x6x8xf32>
    %104 = linalg.generic {indexing_maps = [#map1, #map3, #map1], iterator_types = ["parallel", "parallel", "parallel"]} ins(%103, %cst_8 : tensor<1x6x8xf32>, tensor<8xf32>) outs(%0 : tensor<1x6x8xf32>) {
    ^bb0(%in: f32, %in_47: f32, %out: f32):
      %105 = arith.addf %in, %in_47 : f32
      linalg.yield %105 : f32
    } -> tensor<1x6x8xf32>
    return %104 : tensor<1x6x8xf32>
  }
}

{-#
  dialect_resources: {
    builtin: {
      torch_tensor_8_torch.float32_3: "0x040000000000000000000000000000000000000000000000000000000000000000000000",
      torch_tensor_8_torch.float32_2: "0x040000000000803F0000803F0000803F0000803F0000803F0000803F0000803F0000803F",
      torch_tensor_8_torch.float32_1: "0x040000005B12B6BC6D5D633E981DBC3DDAF4E43DAA7E063D8CF9063E426CB0BDE10410BE",
      torch_tensor_8_8_torch.float32: "0x04000000CAAFAA3EF445A1BD4A0482BDD2D68D3EA3F6353EB486993E526B513ED5A6DBBDE23370BE877ED7BC83D1953EC303F3BD34DFA7BEF268143E9737B03EF721CEBD66E395BE0232A4BE0E74B53DC64EDBBC2DD336BEEE5B923DC57C093ED6F78F3E4A8A8C3EE2C358BDED9D9FBEC192A3BE1004A93E840A203EB9D01D3E2A9F9CBE73A0A73EC77CAB3E676FA33E88B498BE0C9B08BE41FF78BE496BAB3E8F8F1BBE574A25BE3EAD3D3EF07927BEE34F32BE3058FDBC29320BBD9A028DBEF9E8963EFFB31FBEA66B003E99729D3E0295363E90074D3D86059A3E84AB423DE57F27BE843EAB3EFF5FAB3DFA9DB0BE8323CEBDE59B76BE91B59E3E22286FBDEE00A5BE",
      torch_tensor_4_torch.float32: "0x040000000000803FCDCCCC3D0000803FCDCCCC3D",
      torch_tensor_16_8_torch.float32: "0x040000008AFE89BE53DD333E8A57A4BE3F03AEBEADE3AFBE85E392BD5C72733EBC54ABBE0076963EE1D210BE1C12D43D8514843C853AA3BEE51F963EF6EF423EB4EEB33E06E8363E72F86EBE6713973E17A99B3C48AF2B3E862591BE8B43D0BD23BDB1BEE8020DBEBE349C3D24218EBE58CFE63D4658423ECCBD493DEA3B72BE0D598CBED063DFBD7AEB1E3E8C8EB23EC82E503E5D1323BD99DFFD3D6397B1BEDD9B9ABE1CEE283E6F104DBEDC2C2E3E22937FBE5B5233BE881A95BE30ED3C3E538F13BD0C508B3E3F0E603ED754483EA1443A3C68DEDFBDF56F9DBDEB75403D4D77333E00A47DBEEFEC973E3D751DBD32AF97BE44E243BE4B2BA03E0F8CA53EAEACA7BE63587F3E6370353E214C563EF83C993EF01E43BE64A5E43D8328143EC6F5D5BD9450F23DA653D0BDA2D55F3E0AE6C8BD6AF706BE2849B63DAE69003EBFE130BEB403003D79D0513E2E1610BD7E5CDC3D55A3AEBDF1C9FD3D1D2183BEA0E354BE74C437BED65BA63E73D6C2BD4B0E7DBAF7672FBEB6B5B43ED2CBB03EB98588BE36BF92BE1D3689BE6C7DDFBAF591B8BD89F86CBE6ADA01BEF1CC883D6F293DBE6171A03DDD0AA6BD406E2FBE97F4463D3AD8943E4FC474BE077D863C188205BEABA2B13E97BEABBE4589ADBEAC5FB23EE80E65BE91D28A3D1AF8F9BC2E8898BD98B8A1BDD70D663E4F6F8A3C393EB0BEB3BB55BE93D6F6BD0D2F363E95496ABE",
      torch_tensor_8_torch.float32: "0x040000000000803F0000803F0000803F0000803F0000803F0000803F0000803F0000803F",
      torch_tensor_12_8_torch.float32: "0x040000008ABA0CBF20797EBFA947AC3FDA0D10BF5D2F55BF3AA1B2BF6870CCBE67B09EBE9FD231BF7ECFFA3F3B4A8DBF79C3B63EF30913C053FF5EBF8C46D6BF6224103F7845CF3F3D69ED3E807EA63F87E6A43ED902D0BDE3EF523ED8C09B3F60329E3F5AFAA2BEF636ABBEDE97E83ED481FF3E3F69673DD2E8CF3E8B82DEBFC955983FE78C08BF92EE0DBD9D44283F7AC68EBF9B3F0C407C14ED3D2DFD463FD2C98BBF98DA0D3FD5033ABECB1970BEE9D7F2BFCCF911BBE56EFCBF958AF7BFAC2A094028C9C4BFF5F79F3E8D743D3F4B6A983E604F2FBF743931BDCE6EEB3F70150EBFFC0A133FDB789E3F70FA23BF66A022BF4ECD26BE9E6AFC3EE5CCF4BE4F86F1BFDE9800BF2C00D73FE41083BF934813BF345DB7BF738A2ABF693B823F92720FC0774C86BD3C1E0D407B80E43FE398283F2A317E3F698153BE97B77ABED3DDC2BE06C68DBE94B93F3F7AB924BFAFFDBC3FD2A494BE1079033FA53767BEEBD022BFD60017BF2CF6763F6C32C1BF2E6C42BFEE8D78BD8603643FA648F23E2C4A05BF"
    }
  }
#-}
