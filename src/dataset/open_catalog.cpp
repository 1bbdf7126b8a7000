#include "dataset/open_catalog.h"

#include <algorithm>

#include "base/text.h"
#include "dataset/detection.h"
#include "dataset/file_chooser.h"
#include "dataset/metadata_cache.h"
#include "dataset/records/image_tree_catalog.h"
#include "dataset/records/tar_catalog.h"
#include "dataset/records/tfrecord_catalog.h"
#include "dataset/tables/parquet_catalog.h"
#include "io/file_names.h"
#include "io/listings.h"
#include "stoker/error.h"

namespace stoker {
namespace {

/// Adds what to do, if the file that the error names is text, or is sound but of another format.
[[noreturn]] void throw_with_advice(const DataError& error, const std::vector<FoundFile>& files,
                                    FileFormat format) {
  const auto named = std::ranges::find_if(files, [&](const FoundFile& file) {
    return std::string_view(error.what()).starts_with(quote_path(file.path) + ": ");
  });
  if (named == files.end()) throw error;
  const std::optional<FileFormat> own = detect_format(*named);
  if (own == format || (!own && has_data_extension(named->path))) throw error;
  std::string more = own ? "" : conversion_advice(*named);
  if (own && own != FileFormat::kImages)
    more = concat("; or to read it instead, ", pattern_for(*own));
  throw DataError(concat(error.what(), own ? ". It is of another format than the dataset's" : "",
                         ". To leave it out, name the files that you want with a pattern, such as ",
                         pattern_for(format), more));
}

std::shared_ptr<Catalog> make_catalog(Contents contents, bool joins_splits,
                                      const std::function<void()>& poll) try {
  switch (contents.format) {
    case FileFormat::kParquet:
      return std::make_shared<ParquetCatalog>(contents.files, poll);
    case FileFormat::kTFRecord:
      return std::make_shared<TFRecordCatalog>(contents.files, poll);
    case FileFormat::kWebDataset:
      return std::make_shared<TarCatalog>(contents.files, joins_splits, poll);
    case FileFormat::kImages:
      return std::make_shared<ImageTreeCatalog>(std::move(contents.files),
                                                std::move(contents.labels), poll);
    default:
      throw std::invalid_argument("the 'arrow' format is for tables in memory, not for files");
  }
} catch (const DataError& error) {
  if (contents.format == FileFormat::kImages) throw;
  throw_with_advice(error, contents.files, contents.format);
}

/// Whether opening the sources anew would give these files and labels. The same listing does not
/// ensure that: a log or a `train` tree may lie outside it, and an older release chose otherwise.
bool is_current(const Catalog& cached, FileChooser& chooser) try {
  const Contents fresh = chooser.choose(&cached);
  const auto* tree = dynamic_cast<const ImageTreeCatalog*>(&cached);
  return std::ranges::equal(fresh.files, cached.files(), {}, &FoundFile::path, &FoundFile::path) &&
         (tree == nullptr || tree->has_labels(fresh.labels));
} catch (const DataError&) {
  return false;
}

}  // namespace

std::shared_ptr<const Catalog> open_catalog(const std::vector<std::string>& sources,
                                            const DatasetOptions& options) {
  const WaitScope waiting(options.poll);
  Listings listings;
  FileChooser chooser(sources, options, listings);
  const auto build = [&] {
    Contents contents = chooser.choose(nullptr);
    std::vector<std::string> warnings = std::move(contents.warnings);
    std::shared_ptr<Catalog> catalog =
        make_catalog(std::move(contents), options.split == "all", options.poll);
    if (options.index_pages) catalog->index_pages(options.poll);
    for (std::string& warning : warnings) catalog->warn(std::move(warning));
    return catalog;
  };
  const std::shared_ptr<Catalog> opened =
      options.cache.empty()
          ? build()
          : through_cache(
                hash_listing(chooser.find(Underscores::kKeep).files, options, listings), options,
                [&](const Catalog& cached) { return is_current(cached, chooser); }, build);
  opened->set_types(options.types);
  return opened;
}

}  // namespace stoker
