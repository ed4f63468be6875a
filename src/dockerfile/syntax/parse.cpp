#include <algorithm>
#include <map>
#include <set>

#include "base/lower_case.h"
#include "base/text.h"
#include "dockerfile/syntax/instruction.h"
#include "dockerfile/syntax/source_text.h"
#include "dockerfile/syntax/words.h"
#include "json/json.h"

namespace dsec::dockerfile {
namespace {

constexpr size_t max_instructions = 4096;

bool is_standard_syntax(std::string_view image) {
  if (image.starts_with("docker.io/")) image.remove_prefix(image.find('/') + 1);
  image = image.substr(0, image.find_first_of(":@"));
  return image == "docker/dockerfile" || image == "docker/dockerfile-upstream";
}

std::string without_quotes(std::string_view word) {
  std::string name(word);
  std::erase_if(name,
                [](char letter) { return letter == '"' || letter == '\'' || letter == '\\'; });
  return name;
}

class Parser {
 public:
  explicit Parser(std::string_view text) : lines_(split(text, '\n')) {}

  Result<Dockerfile> parse() {
    if (Result<> read = read_directives(); !read) return at_line(line_number(), read.error());
    while (skip_comments()) {
      Instruction instruction = {.line = line_number()};
      if (Result<> read = read_instruction(instruction); !read) {
        return at_line(instruction.line, read.error());
      }
      file_.instructions.push_back(std::move(instruction));
    }
    return std::move(file_);
  }

 private:
  int64_t line_number() const { return static_cast<int64_t>(next_) + 1; }

  // They end at the first line that is not a known directive.
  Result<> read_directives() {
    for (std::set<std::string> seen; next_ < lines_.size(); ++next_) {
      const std::string_view line = trim(lines_[next_]);
      const size_t equals = line.find('=');
      if (!line.starts_with('#') || equals == std::string_view::npos) break;
      const std::string name = lower_case(trim(line.substr(1, equals - 1)));
      const std::string_view value = trim(line.substr(equals + 1));
      if (value.empty() || (name != "escape" && name != "syntax" && name != "check")) break;
      if (!seen.insert(name).second)
        return invalid_request(concat("a second ", name, " directive"));
      if (name == "escape") {
        if (value != "\\" && value != "`") return invalid_request("escape must be \\ or `");
        file_.escape = value.front();
      } else if (name == "syntax" && !is_standard_syntax(value)) {
        return invalid_request(
            concat("the syntax ", quote(value), " is not supported, only docker/dockerfile"));
      }
    }
    return {};
  }

  // And empty lines. False at the end of the file.
  bool skip_comments() {
    for (; next_ < lines_.size(); ++next_) {
      const std::string_view line = trim(lines_[next_]);
      if (!line.empty() && !line.starts_with('#')) return true;
    }
    return false;
  }

  std::string read_continued_line() {
    std::string joined;
    do {
      const std::string_view line = lines_[next_++];
      const size_t last = line.find_last_not_of(" \t");
      const bool continues =
          line[last] == file_.escape && (last == 0 || line[last - 1] != file_.escape);
      if (!continues) return joined.append(line);
      joined.append(line.substr(0, last));
    } while (skip_comments());
    return joined;
  }

  Result<> read_instruction(Instruction& instruction) {
    if (file_.instructions.size() == max_instructions) {
      return invalid_request(
          concat("a Dockerfile has at most ", max_instructions, " instructions"));
    }
    const std::string line = read_continued_line();
    std::string_view rest = trim(line);
    const std::string_view keyword = take_word(rest, file_.escape);
    constexpr auto names = names_of(Keyword());
    const auto* const name = std::ranges::find(names, lower_case(keyword), lower_case);
    if (name == names.end()) return invalid_request(concat("unknown instruction ", quote(keyword)));
    instruction.keyword = static_cast<Keyword>(name - names.begin());
    instruction.text = concat(*name, " ", rest);

    while (rest.starts_with("--")) {
      const std::string_view flag = take_word(rest, file_.escape).substr(2);
      if (flag.empty()) break;
      const size_t equals = std::min(flag.find('='), flag.size());
      instruction.flags.push_back({std::string(flag.substr(0, equals)),
                                   std::string(flag.substr(std::min(equals + 1, flag.size())))});
    }
    if (rest.empty()) return invalid_request(concat(*name, " needs an argument"));
    instruction.arguments = rest;
    DSEC_TRY(read_list(instruction));
    const bool takes_heredocs =
        instruction.keyword == Keyword::run || instruction.keyword == Keyword::copy ||
        instruction.keyword == Keyword::add || instruction.keyword == Keyword::onbuild;
    return takes_heredocs && !instruction.list ? read_heredocs(instruction) : Result<>();
  }

  // What is not quite JSON is a shell's command, such as `[ -f x ]`.
  static Result<> read_list(Instruction& instruction) {
    if (!instruction.arguments.starts_with('[')) return {};
    auto list = json::parse<std::vector<std::string>>(instruction.arguments);
    if (!list) return {};
    if (join(*list, "").contains('\0')) return invalid_request("an argument has a NUL character");
    instruction.list = std::move(*list);
    return {};
  }

  Result<> read_heredocs(Instruction& instruction) {
    for (std::string_view rest = instruction.arguments; !rest.empty();) {
      const std::string_view word = take_word(rest, file_.escape);
      std::string_view tail =
          word.substr(std::min(word.find_first_not_of("0123456789"), word.size()));
      if (!tail.starts_with("<<") || tail.substr(2).contains('<')) continue;
      const bool strips_tabs = tail.starts_with("<<-");
      tail.remove_prefix(strips_tabs ? 3 : 2);
      const bool stands_apart = tail.empty();
      if (stands_apart) tail = take_word(rest, file_.escape);
      Heredoc heredoc = {.marker = std::string(word.data(), tail.data() + tail.size()),
                         .name = without_quotes(tail)};
      heredoc.is_quoted = heredoc.name != tail;
      // As in $(( 1 << 2 )).
      if (heredoc.name.empty() || (stands_apart && !is_a_line(heredoc.name))) continue;
      DSEC_TRY(read_body(heredoc, strips_tabs));
      instruction.heredocs.push_back(std::move(heredoc));
    }
    return {};
  }

  bool is_a_line(std::string_view text) {
    if (last_place_.empty()) {
      for (size_t index = 0; index < lines_.size(); ++index)
        last_place_[trim(lines_[index])] = index;
    }
    const auto found = last_place_.find(text);
    return found != last_place_.end() && found->second >= next_;
  }

  Result<> read_body(Heredoc& heredoc, bool strips_tabs) {
    std::string hint;
    while (next_ < lines_.size()) {
      std::string_view line = lines_[next_++];
      if (strips_tabs) line.remove_prefix(std::min(line.find_first_not_of('\t'), line.size()));
      if (line == heredoc.name) return {};
      if (hint.empty() && trim(line) == heredoc.name) {
        hint = concat(": remove the blanks around it on line ", next_);
      }
      heredoc.body.append(line).push_back('\n');
    }
    return invalid_request(concat("no line ", quote(heredoc.name), " ends the heredoc", hint));
  }

  std::vector<std::string_view> lines_;
  std::map<std::string_view, size_t> last_place_;
  size_t next_ = 0;
  Dockerfile file_;
};

}  // namespace

Result<Dockerfile> parse_dockerfile(std::string_view bytes) {
  DSEC_ASSIGN(const std::string text, plain_text(bytes));
  return Parser(text).parse();
}

}  // namespace dsec::dockerfile
