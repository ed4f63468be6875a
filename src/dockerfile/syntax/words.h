#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace dsec::dockerfile {

// Removes the first word, and the blanks after it. A blank that is escaped, quoted or inside ${}
// ends no word. The word keeps its quotes.
std::string_view take_word(std::string_view& text, char escape);
std::vector<std::string> split_words(std::string_view text, char escape);

}  // namespace dsec::dockerfile
