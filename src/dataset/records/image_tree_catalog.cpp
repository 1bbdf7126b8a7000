#include "dataset/records/image_tree_catalog.h"

#include <algorithm>
#include <set>

#include "base/text.h"
#include "base/threads.h"
#include "stoker/error.h"

namespace stoker {
namespace {

std::string_view root_of(const FoundFile& file) {
  return std::string_view(file.path).substr(0, file.root);
}

bool lies_in_root(const FoundFile& file) { return file.path.rfind('/') == file.root; }

/// The folder just below the root, as in torchvision, or else the one that the file is in.
std::string_view class_of(const FoundFile& file) {
  if (lies_in_root(file)) return root_of(file).substr(root_of(file).rfind('/') + 1);
  const std::string_view below = std::string_view(file.path).substr(file.root + 1);
  return below.substr(0, below.find('/'));
}

std::set<std::string, std::less<>> roots_of_class_folders(const std::vector<FoundFile>& found) {
  std::set<std::string, std::less<>> roots;
  for (const FoundFile& file : found) {
    if (!lies_in_root(file) && !roots.contains(root_of(file))) roots.emplace(root_of(file));
  }
  return roots;
}

}  // namespace

bool has_image_extension(std::string_view path) {
  constexpr std::array<std::string_view, 15> kExtensions = {"jpg", "jpeg", "jpe",  "jfif", "png",
                                                            "bmp", "gif",  "webp", "tif",  "tiff",
                                                            "ppm", "pgm",  "avif", "heic", "jxl"};
  return std::ranges::count(kExtensions, lower_case(path.substr(path.rfind('.') + 1))) > 0;
}

class ImageTreeCatalog::Parser final : public RecordParser {
 public:
  Parser(const std::vector<uint32_t>& labels, std::span<const Slot> slots)
      : labels_(labels), slots_(slots) {}

  void parse(const Record& record, Cell* cells, uint64_t stride, Arena& /*scratch*/) override {
    for (size_t i = 0; i < slots_.size(); ++i) {
      cells[i * stride] = slots_[i].column == kImageColumn
                              ? Cell::string(record.bytes)
                              : Cell::number(labels_[record.place.row]);
    }
  }

 private:
  const std::vector<uint32_t>& labels_;
  std::span<const Slot> slots_;
};

ImageTreeCatalog::ImageTreeCatalog(std::vector<FoundFile> found,
                                   const std::function<void()>& poll) {
  columns_.emplace_back(ColumnType{"image"}).hold_strings("binary");
  columns_.emplace_back(ColumnType{"label"}).hold(DType::kInt64);
  pass_over_strays(found);
  find_classes(found);
  std::vector<FileStamp> stamps(found.size());
  parallel_for(found.size(), poll,
               [&](size_t i, const CancelFlag& /*cancelled*/) { stamps[i] = stamp_of(found[i]); });
  for (size_t i = 0; i < found.size(); ++i) {
    const uint64_t size = stamps[i].size;
    if (size > kLargestRecord) {
      throw DataError(concat(quote_path(found[i].path), ": the file is above the limit of ",
                             format_bytes(kLargestRecord)));
    }
    const auto label =
        std::ranges::lower_bound(classes_, class_of(found[i]), std::less<>()) - classes_.begin();
    labels_.push_back(static_cast<uint32_t>(label));
    bytes_ += size;
    largest_record_ = std::max(largest_record_, size);
    add_file({std::move(found[i]), stamps[i], size << 32 | labels_.back()}, 1);
  }
}

void ImageTreeCatalog::pass_over_strays(std::vector<FoundFile>& found) {
  const auto roots = roots_of_class_folders(found);
  const auto is_stray = [&](const FoundFile& file) {
    return lies_in_root(file) && roots.contains(root_of(file));
  };
  const auto first = std::ranges::find_if(found, is_stray);
  if (first == found.end()) return;
  const std::string path = first->path;
  const size_t count = std::erase_if(found, is_stray);
  warn(concat(quote_path(path),
              count > 1 ? concat(" and ", count - 1, " more images lie") : " lies",
              " beside the class folders, and so ", count > 1 ? "are" : "is", " passed over"));
}

// Folders with no image count too, so that a class has one label in training and validation.
void ImageTreeCatalog::find_classes(const std::vector<FoundFile>& found) {
  std::set<std::string, std::less<>> names = folders_in_roots(found);
  for (const FoundFile& file : found) {
    if (!names.contains(class_of(file))) names.emplace(class_of(file));
  }
  classes_.assign(names.begin(), names.end());
  if (classes_.size() > 1 || lies_in_root(found.front()) ||
      root_of(found.front()) == root_of(found.back()))
    return;
  warn(concat("every image is of the class ", quote(classes_.front()),
              ", the folder below each source. If ", root_of(found.front()),
              " is itself a class, name the folder above it"));
}

ColumnExtent ImageTreeCatalog::extent(size_t /*column*/) const {
  return {{1, static_cast<double>(mean_record())}, Extent{1, static_cast<double>(largest_record_)}};
}

std::unique_ptr<RecordParser> ImageTreeCatalog::make_parser(std::span<const Slot> slots) const {
  return std::make_unique<Parser>(labels_, slots);
}

std::string ImageTreeCatalog::locate(Place place, std::optional<size_t> column) const {
  return concat(quote_path(files()[place.row].path),
                column ? concat(": column ", quote(columns()[*column].name)) : "");
}

}  // namespace stoker
