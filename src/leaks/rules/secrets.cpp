#include "leaks/rules/secrets.h"

#include <array>

#include "base/lower_case.h"
#include "base/text.h"
#include "leaks/rules/words.h"

namespace dsec::leaks {
namespace {

struct TokenForm {
  std::string_view prefix;
  size_t shortest_rest;
  std::string_view signs;  // that it may have beside letters and digits
};
constexpr auto token_forms = std::to_array<TokenForm>({{"ghp_", 36, ""},
                                                       {"gho_", 36, ""},
                                                       {"ghs_", 36, ""},
                                                       {"ghu_", 36, ""},
                                                       {"github_pat_", 60, "_"},
                                                       {"glpat-", 20, "_-"},
                                                       {"hf_", 34, ""},
                                                       {"npm_", 36, ""},
                                                       {"pypi-AgE", 50, "_-"},
                                                       {"sk-ant-", 40, "_-"},
                                                       {"sk-proj-", 40, "_-"},
                                                       {"xoxb-", 30, "-"},
                                                       {"xoxp-", 30, "-"}});

bool is_alphanumeric(char letter) { return std::isalnum(static_cast<unsigned char>(letter)) != 0; }

// Of the token that `text` starts with, or 0.
size_t token_length(std::string_view text) {
  for (const TokenForm& form : token_forms) {
    if (!text.starts_with(form.prefix)) continue;
    size_t end = form.prefix.size();
    while (end < text.size() && (is_alphanumeric(text[end]) || form.signs.contains(text[end]))) {
      ++end;
    }
    if (end - form.prefix.size() >= form.shortest_rest) return end;
  }
  return 0;
}

// Of the "USER:PASSWORD@" or "TOKEN@" that the rest of a URL starts with, or 0.
size_t login_length(std::string_view rest) {
  const std::string_view authority = rest.substr(0, rest.find_first_of("/ \t\r\n\"'"));
  const size_t at = authority.rfind('@');
  if (at == std::string_view::npos) return 0;
  const std::string_view login = authority.substr(0, at);
  // A task's own database is no secret, and the task needs its password.
  const std::string_view host = authority.substr(at + 1, authority.find(':', at) - at - 1);
  if (!host.contains('.') || host.starts_with("127.") || login.contains('$')) return 0;
  return login.contains(':') || token_length(login) > 0 ? at + 1 : 0;
}

bool is_login_line(std::string_view line) {
  const size_t equals = line.find('=');
  if (equals == std::string_view::npos) return false;
  const std::string key = lower_case(trim(line.substr(0, equals)));
  const std::string value = lower_case(trim(line.substr(equals + 1)));
  if (key == "extraheader") return value.contains("authorization:");
  const std::string_view setting = std::string_view(key).substr(key.rfind(':') + 1);
  return is_one_of(setting, "_auth _authtoken _password") && !value.empty() && !value.contains('$');
}

}  // namespace

std::string without_secrets(std::string_view text) {
  std::string clean;
  while (!text.empty()) {
    std::string_view line = text.substr(0, std::min(text.find('\n'), text.size() - 1) + 1);
    text.remove_prefix(line.size());
    if (is_login_line(line)) continue;
    while (!line.empty()) {
      size_t secret = clean.ends_with("://") ? login_length(line) : 0;
      if (secret == 0 && (clean.empty() || !is_alphanumeric(clean.back()))) {
        secret = token_length(line);
      }
      if (secret == 0) clean += line.front();
      line.remove_prefix(std::max<size_t>(secret, 1));
    }
  }
  return clean;
}

}  // namespace dsec::leaks
