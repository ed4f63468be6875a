#pragma once

#include <string>
#include <string_view>

namespace dsec {

// The time that it takes says nothing about `right` but its length.
bool same_secret(std::string_view given, std::string_view right);

// In hex. Our secrets are random and long, so a slow hash would add nothing.
std::string hash_of_secret(std::string_view secret);
std::string signature_of(std::string_view message, std::string_view key);

}  // namespace dsec
