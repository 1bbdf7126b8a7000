#include "io/listings.h"

#include <algorithm>
#include <cerrno>
#include <filesystem>

#include "io/file_names.h"
#include "stoker/error.h"

namespace stoker {
namespace {

namespace fs = std::filesystem;

/// Whether the code is an answer, and not a failure that might hide what is there.
bool is_refusal(int code) {
  return code == ENOENT || code == ENOTDIR || code == EACCES || code == EPERM || code == EINVAL;
}

Listings::Entries list_disk(const std::string& folder) try {
  Listings::Entries entries;
  std::error_code unknown;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder + '/'))
    entries.push_back({entry.path(), entry.is_directory(unknown)});
  return entries;
} catch (const fs::filesystem_error& error) {
  throw_io_error(folder, error.code().value());
}

}  // namespace

template <class Answer, class Ask>
const Answer& Listings::remembered(std::map<Question, Answer> Listings::* answers,
                                   const Question& question, Ask ask) {
  Lock lock(mutex_);
  std::map<Question, Answer>& all = this->*answers;
  if (const auto known = all.find(question); known != all.end()) return known->second;
  lock.unlock();
  Answer answer = ask();
  lock.lock();
  return all.try_emplace(question, std::move(answer)).first->second;
}

const std::optional<Store::Entry>& Listings::describe(const StorePtr& store,
                                                      const std::string& url) {
  return remembered(&Listings::described_, {store.get(), url},
                    [&] { return stoker::describe(store, url); });
}

const Listings::Entries& Listings::list(const StorePtr& store, const std::string& folder,
                                        bool is_recursive) {
  const auto answers = is_recursive ? &Listings::listed_recursively_ : &Listings::listed_;
  return remembered(answers, {store.get(), folder}, [&] {
    Entries data = stoker::list(store, folder, is_recursive);
    std::ranges::sort(data, {}, &Store::Entry::url);
    return data;
  });
}

bool Listings::exists(const StorePtr& store, const std::string& path) try {
  std::error_code unknown;
  return store ? describe(store, path).has_value() : fs::exists(path, unknown);
} catch (const IoError& error) {
  if (!is_refusal(error.code())) throw;
  return false;
}

Listings::Entries Listings::look(const StorePtr& store, const std::string& folder) try {
  return store ? list(store, folder, false) : list_disk(folder);
} catch (const IoError& error) {
  if (!is_refusal(error.code())) throw;
  return {};
}

const Listings::Entries* Listings::recursive_listing_over(const StorePtr& store,
                                                          std::string_view folder) {
  const Lock lock(mutex_);
  for (; !folder.empty(); folder = folder_of(folder)) {
    const auto known = listed_recursively_.find({store.get(), std::string(folder)});
    if (known != listed_recursively_.end()) return &known->second;
  }
  return nullptr;
}

Listings::Entries Listings::peek(const StorePtr& store, const std::string& folder) {
  const Entries* all = store ? recursive_listing_over(store, folder) : nullptr;
  if (all == nullptr) return look(store, folder);
  const auto from = [&](const std::string& url) {
    return std::ranges::lower_bound(*all, url, {}, &Store::Entry::url);
  };
  // All that is below a folder sorts between its name with a slash and with the next character.
  constexpr char kAfterSlash = '/' + 1;
  Entries data;
  for (auto next = from(folder + '/'), end = from(folder + kAfterSlash); next < end;) {
    const size_t slash = next->url.find('/', folder.size() + 1);
    if (slash == std::string::npos) {
      data.push_back(*next++);
    } else {
      data.push_back({next->url.substr(0, slash), true});
      next = from(data.back().url + kAfterSlash);
    }
  }
  return data;
}

Store::Page Listings::glance(const StorePtr& store, const std::string& folder) try {
  Lock lock(mutex_);
  const bool is_listed = listed_.contains({store.get(), folder});
  lock.unlock();
  if (!store || is_listed || recursive_listing_over(store, folder) != nullptr)
    return {peek(store, folder)};
  return first_page(store, folder);
} catch (const IoError& error) {
  if (!is_refusal(error.code())) throw;
  return {};
}

}  // namespace stoker
