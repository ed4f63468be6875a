#include "auth/audit_log.h"

#include <algorithm>

#include "base/text.h"
#include "base/units.h"
#include "json/json.h"

namespace dsec {
namespace {

constexpr std::string_view last_entry_key = "access/audit-last";
constexpr int64_t entries_per_page = 1000;

std::string key_of_entry(int64_t number) { return concat("access/audit/", number); }

}  // namespace

Result<int64_t> AuditLog::last_number() const {
  DSEC_ASSIGN(const std::optional<std::string> last, store_.get(last_entry_key));
  return parse_number<int64_t>(last.value_or("")).value_or(0);
}

Result<> AuditLog::add(AuditEntry entry) {
  DSEC_ASSIGN(const int64_t last, last_number());
  entry.number = last + 1;
  entry.at = unix_seconds();
  DSEC_TRY(store_.put(key_of_entry(entry.number), json::dump(entry)));
  return store_.put(last_entry_key, concat(entry.number));
}

Result<AuditPage> AuditLog::read(int64_t after,
                                 const std::function<bool(const AuditEntry&)>& is_wanted) const {
  DSEC_ASSIGN(const int64_t last, last_number());
  AuditPage page = {.next = std::clamp<int64_t>(after, 0, last)};
  for (const int64_t end = std::min(page.next + entries_per_page, last); page.next < end;) {
    DSEC_ASSIGN(const std::optional<std::string> text, store_.get(key_of_entry(++page.next)));
    if (!text) continue;
    DSEC_ASSIGN(AuditEntry entry, json::parse<AuditEntry>(*text, json::Unknown::ignore));
    if (is_wanted(entry)) page.items.push_back(std::move(entry));
  }
  page.more = page.next < last;
  return page;
}

}  // namespace dsec
