// The exceptions that Whorl throws.
#pragma once

#include <stdexcept>

namespace whorl {

/// The base of Whorl's exceptions. The message tells the user what is wrong and what to do.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// An option, file or argument that cannot be used. Whorl's programs exit with status 2.
class InputError : public Error {
 public:
  using Error::Error;
};

class OutOfMemory : public Error {
 public:
  using Error::Error;
};

}  // namespace whorl
