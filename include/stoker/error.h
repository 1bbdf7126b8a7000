#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>

namespace stoker {

/// The base of Stoker's errors. A wrong argument is a `std::invalid_argument` instead.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// The data cannot be read as asked. The message names the file, the column and the cause.
class DataError : public Error {
 public:
  using Error::Error;
};

/// The memory budget is too small.
class BudgetError : public Error {
 public:
  BudgetError(const std::string& message, uint64_t required)
      : Error(message), required_(required) {}

  /// A budget, in bytes, that works.
  uint64_t required() const { return required_; }

 private:
  uint64_t required_;
};

/// The device or the system cannot supply memory that the budget allows.
class OutOfMemoryError : public Error {
 public:
  using Error::Error;
};

/// The operating system refused a path.
class IoError : public Error {
 public:
  IoError(const std::string& message, int code) : Error(message), code_(code) {}

  /// The `errno` value; `ENOENT` when nothing matches a source.
  int code() const { return code_; }

 private:
  int code_;
};

}  // namespace stoker
