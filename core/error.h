#pragma once

#include <stdexcept>

namespace whorl {

/// Any failure. Its message is a sentence or two for the user: what is wrong, and what to do.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// A flag, file or argument that cannot be used. Programs exit with status 2.
class InputError : public Error {
 public:
  using Error::Error;
};

class OutOfMemory : public Error {
 public:
  using Error::Error;
};

}  // namespace whorl
