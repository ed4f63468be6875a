#pragma once

#include <string_view>
#include <vector>

#include "base/result.h"

// A US keyboard. Its keys have the names that QEMU and libvirt give them.
namespace dsec {

// Keys that go down in this order, and come up in the reverse.
using Chord = std::vector<std::string_view>;

// Of names joined by '+', in any of the spellings that computer-use tools have.
Result<Chord> parse_chord(std::string_view keys);

// One for each character.
Result<std::vector<Chord>> chords_to_type(std::string_view text);

}  // namespace dsec
