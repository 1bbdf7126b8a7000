#pragma once

#include "stoker/stoker.h"
#include "support.h"

namespace stoker::testing {

/// Each column in each way that its type allows; if `is_flat`, only in those that the device
/// decodes.
inline std::vector<Feature> every_feature(const Dataset& dataset, bool is_flat) {
  constexpr size_t kMostFeatures = 100;
  std::vector<Feature> features{RowIndex{}};
  for (const Field& field : dataset.schema()) {
    if (!field.loadable || features.size() > kMostFeatures) continue;
    const bool is_list = field.type.starts_with("list<");
    const bool is_string = field.type.starts_with("string") || field.type.starts_with("binary");
    const bool has_ids = is_string || field.type == "list<string>" || field.type == "list<int64>";
    if (has_ids && is_string) features.emplace_back(Column{field.name, {.buckets = 100}});
    if (has_ids && is_list) features.emplace_back(Padded{field.name, 3, {.buckets = 100}});
    if (is_flat && field.type.find("<list<") != std::string::npos) continue;
    features.emplace_back(Present{field.name});
    if (is_list || is_string) features.emplace_back(Length{field.name});
    const bool has_bytes = field.type.find("string") != std::string::npos ||
                           field.type.find("binary") != std::string::npos;
    if (is_flat && has_bytes) continue;
    features.emplace_back(Named{field.name});
    if (is_string) features.emplace_back(Padded{field.name, 3});
  }
  if (is_flat) return features;
  for (const std::string& name : dataset.image_columns()) {
    features.emplace_back(Image{.name = name, .size = ImageSize{5, 7}, .exif = true});
  }
  return features;
}

inline void check_offsets(const Batch& batch, const std::vector<uint32_t>& tensor_counts) {
  const Tensor* tensor = batch.tensors.data();
  for (const uint32_t count : tensor_counts) {
    for (uint32_t level = 1; level < count; ++level) {
      const std::span offsets(static_cast<const int64_t*>(tensor[level].data),
                              static_cast<size_t>(tensor[level].shape[0]));
      const int64_t items = tensor[level - 1].shape[0] - (level > 1 ? 1 : 0);
      require(offsets.front() == 0 && std::ranges::is_sorted(offsets) && offsets.back() == items,
              "offsets rise from 0 to the number of items");
    }
    tensor += count;
  }
}

/// Loads a file or folder that may be damaged, in the manner that the bits of `choice` pick.
/// Returns the message of its refusal, if any. Other exceptions are faults, and are let through.
inline std::optional<std::string> load_everything(const std::string& path, uint32_t choice) {
  // A few bytes can stand for any number of nulls.
  constexpr uint64_t kMostRows = 2000;
  try {
    const Dataset whole({path});
    const uint64_t rows = std::min(whole.size(), kMostRows);
    const Dataset dataset = whole.slice({(choice & 1) != 0 ? rows / 2 : 0, rows});
    // Without nested lists and strings, tables take another way through the loader.
    const bool is_flat = (choice & 2) == 0 && dataset.format() == FileFormat::kParquet;
    Loader loader(dataset, every_feature(dataset, is_flat),
                  {.batch_size = 100,
                   .shuffle = (choice & 8) != 0,
                   .memory = 32 * kMiB,
                   .threads = 1,
                   .fill = int64_t{0}});
    for (Iterator batches = loader.iterate(); const auto batch = batches.next();) {
      for (const Tensor& tensor : batch->tensors) {
        touch(tensor.data, tensor.elements() * size_of(tensor.dtype));
      }
      check_offsets(*batch, loader.tensor_counts());
    }
    require(loader.stats().rows == dataset.size(), "every row is delivered");
    require(loader.stats().peak_host_bytes <= 32 * kMiB, "the budget holds");
    return std::nullopt;
  } catch (const DataError& error) {
    require(std::string(error.what()).starts_with(path), "an error names its file");
    return error.what();
  } catch (const BudgetError& error) {
    return error.what();
  }
}

}  // namespace stoker::testing
