#include "dataset/open_catalog.h"

#include <algorithm>
#include <cerrno>

#include "base/text.h"
#include "dataset/detection.h"
#include "dataset/metadata_cache.h"
#include "dataset/records/image_tree_catalog.h"
#include "dataset/records/tar_catalog.h"
#include "dataset/records/tfrecord_catalog.h"
#include "dataset/tables/parquet_catalog.h"
#include "stoker/error.h"

namespace stoker {
namespace {

FileFormat choose_format(const std::vector<FoundFile>& files, const DatasetOptions& options) {
  if (options.format) return *options.format;
  const FoundFile* unknown = nullptr;
  for (const FoundFile& file : files) {
    if (options.poll) options.poll();
    const std::optional<FileFormat> format = detect_format(file);
    // Image trees pass over other files, and a tar file with no members has no signature.
    const bool excuses_others = format == FileFormat::kImages || format == FileFormat::kWebDataset;
    if (format && (excuses_others || unknown == nullptr)) return *format;
    if (format) break;
    if (unknown == nullptr && stamp_of(file).size > 0) unknown = &file;
  }
  if (unknown != nullptr) throw DataError(explain_unknown_format(*unknown));
  return FileFormat::kParquet;
}

/// Names that start with an underscore are markers among tables, but cameras give them to images.
std::pair<Discovery, FileFormat> discover(const std::vector<std::string>& sources,
                                          const DatasetOptions& options) {
  std::exception_ptr failure;
  try {
    Discovery found = find_files(sources, options.stores, Underscores::kPassOver, options.poll);
    pass_over_cache(found.files, options);
    const FileFormat format = choose_format(found.files, options);
    if (format != FileFormat::kImages || !found.has_underscores) return {std::move(found), format};
  } catch (const IoError& error) {
    if (error.code() != ENOENT) throw;
    failure = std::current_exception();
  } catch (const Error&) {
    failure = std::current_exception();
  }
  Discovery all = find_files(sources, options.stores, Underscores::kKeep, options.poll);
  pass_over_cache(all.files, options);
  const auto is_marked_image = [&](const FoundFile& file) {
    return has_image_extension(file.path) && file.path.find("/_", file.root) != std::string::npos;
  };
  const bool may_be_images = options.format.value_or(FileFormat::kImages) == FileFormat::kImages;
  if (failure && !(may_be_images && std::ranges::any_of(all.files, is_marked_image))) {
    std::rethrow_exception(failure);
  }
  return {std::move(all), FileFormat::kImages};
}

/// Files that are named as images stay whatever they hold, so that a broken one is not lost unseen.
void keep_images(std::vector<FoundFile>& files, const DatasetOptions& options) {
  std::erase_if(files, [&](const FoundFile& file) {
    if (has_image_extension(file.path)) return false;
    if (options.poll) options.poll();
    const std::optional<FileFormat> format = detect_format(file);
    if (!format || format == FileFormat::kImages || options.format)
      return format != FileFormat::kImages;
    throw DataError(concat(quote_path(file.path),
                           ": this data file lies among images: name the files that you ",
                           "want with a glob, or pass format='images' to pass over it"));
  });
}

/// Says so, if the file that the error names is sound but of another format.
[[noreturn]] void throw_with_advice(const DataError& error, const std::vector<FoundFile>& files,
                                    FileFormat format) {
  const auto named = std::ranges::find_if(files, [&](const FoundFile& file) {
    return std::string_view(error.what()).starts_with(quote_path(file.path) + ": ");
  });
  if (named == files.end() || detect_format(*named).value_or(format) == format) throw error;
  throw DataError(concat(error.what(), ". It is of another format than the dataset's: name the ",
                         "files that you want with a pattern, such as '*.tar' or '*.parquet'"));
}

std::shared_ptr<Catalog> make_catalog(std::vector<FoundFile> files, FileFormat format,
                                      const std::function<void()>& poll) try {
  switch (format) {
    case FileFormat::kParquet:
      return std::make_shared<ParquetCatalog>(files, poll);
    case FileFormat::kTFRecord:
      return std::make_shared<TFRecordCatalog>(files, poll);
    case FileFormat::kWebDataset:
      return std::make_shared<TarCatalog>(files, poll);
    case FileFormat::kImages:
      return std::make_shared<ImageTreeCatalog>(std::move(files), poll);
    default:
      throw std::invalid_argument("the 'arrow' format is for tables in memory, not for files");
  }
} catch (const DataError& error) {
  if (format == FileFormat::kImages) throw;
  throw_with_advice(error, files, format);
}

}  // namespace

std::shared_ptr<const Catalog> open_catalog(const std::vector<std::string>& sources,
                                            const DatasetOptions& options) {
  const WaitScope waiting(options.poll);
  const std::shared_ptr<Catalog> opened = through_cache(sources, options, [&] {
    auto [found, format] = discover(sources, options);
    if (format == FileFormat::kImages) keep_images(found.files, options);
    if (found.files.empty())
      throw IoError(concat(sources.front(), ": no image file is there"), ENOENT);
    std::shared_ptr<Catalog> catalog = make_catalog(std::move(found.files), format, options.poll);
    if (options.index_pages) catalog->index_pages(options.poll);
    for (std::string& warning : found.warnings) catalog->warn(std::move(warning));
    return catalog;
  });
  opened->set_types(options.types);
  return opened;
}

std::shared_ptr<const Catalog> reopen_catalog(std::vector<FoundFile> files,
                                              const DatasetOptions& options) {
  const FileFormat format = choose_format(files, options);
  const std::shared_ptr<Catalog> opened = make_catalog(std::move(files), format, options.poll);
  opened->set_types(options.types);
  return opened;
}

}  // namespace stoker
