#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/mutex.h"
#include "io/file.h"

namespace stoker {

/// Looks into folders while one dataset is opened, and asks a store each question only once. A null
/// store stands for the local disk. It may be used from many threads.
class Listings {
 public:
  using Entries = std::vector<Store::Entry>;
  using StorePtr = std::shared_ptr<Store>;

  /// These two are for stores only. The entries are sorted by URL.
  const std::optional<Store::Entry>& describe(const StorePtr& store, const std::string& url);
  const Entries& list(const StorePtr& store, const std::string& folder, bool is_recursive);

  /// False also where that may not be asked.
  bool exists(const StorePtr& store, const std::string& path);
  /// What is directly in a folder. Nothing if it is not there, or may not be listed.
  Entries look(const StorePtr& store, const std::string& folder);
  /// The same, but with no request where a recursive listing tells, which lacks empty folders.
  Entries peek(const StorePtr& store, const std::string& folder);

  /// As `peek`, but a store is asked for one page at most, since a folder above a dataset may be
  /// vast.
  Store::Page glance(const StorePtr& store, const std::string& folder);

 private:
  /// A URL is shown without its login and query, so it may name another file in another store.
  using Question = std::pair<const Store*, std::string>;

  template <class Answer, class Ask>
  const Answer& remembered(std::map<Question, Answer> Listings::* answers, const Question& question,
                           Ask ask);
  const Entries* recursive_listing_over(const StorePtr& store, std::string_view folder);

  Mutex mutex_;
  std::map<Question, std::optional<Store::Entry>> described_ STOKER_GUARDED_BY(mutex_);
  std::map<Question, Entries> listed_ STOKER_GUARDED_BY(mutex_);
  std::map<Question, Entries> listed_recursively_ STOKER_GUARDED_BY(mutex_);
};

inline Listings::StorePtr store_of(const FoundFile& file) {
  return file.remote ? file.remote->store : nullptr;
}

}  // namespace stoker
