#include "base/random.h"

#include <unistd.h>

#include <cstdlib>

#include "base/text.h"

namespace dsec {

std::string random_hex(size_t digits) {
  std::string bytes((digits + 1) / 2, '\0');
  // Tokens are made of this, so there is no weaker source to fall back on.
  if (getentropy(bytes.data(), bytes.size()) != 0) std::abort();
  return to_hex(bytes).substr(0, digits);
}

}  // namespace dsec
