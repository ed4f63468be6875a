#pragma once

#include <cstdint>
#include <initializer_list>
#include <string_view>

// Every server must get the same numbers from these, in every release.
namespace dsec::cluster {

// SplitMix64's finalizer.
constexpr uint64_t mix(uint64_t value) {
  value = (value ^ (value >> 30U)) * 0xBF58476D1CE4E5B9U;
  value = (value ^ (value >> 27U)) * 0x94D049BB133111EBU;
  return value ^ (value >> 31U);
}

// FNV-1a, with each part's end marked.
constexpr uint64_t hash_of(std::initializer_list<std::string_view> parts) {
  constexpr uint64_t prime = 0x100000001B3U;
  uint64_t hash = 0xCBF29CE484222325U;
  for (const std::string_view part : parts) {
    for (const char byte : part) hash = (hash ^ static_cast<unsigned char>(byte)) * prime;
    hash *= prime;
  }
  return mix(hash);
}

// Rendezvous hashing: a key's home is the node that ranks highest for it.
constexpr uint64_t rank_of(uint64_t key, uint64_t node) { return mix(key ^ node); }

// Stands for the layers that a sandbox needs. It fits in a JSON number.
constexpr int64_t image_mark(std::string_view project, std::string_view image,
                             std::string_view workspace) {
  return static_cast<int64_t>(hash_of({project, image, workspace}) >> 11U);
}

}  // namespace dsec::cluster
