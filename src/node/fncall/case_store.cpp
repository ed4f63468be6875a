#include "node/fncall/case_store.h"

#include <filesystem>

#include "base/file.h"
#include "base/random.h"
#include "base/text.h"
#include "json/json.h"
#include "layers/digest.h"
#include "layers/positioned_io.h"

namespace dsec::node {
namespace {

constexpr size_t most_cases_in_a_list = 100'000;

// So that the lists' entries in memory are bounded too.
constexpr uint64_t bytes_for_each_list = 64 * KiB;
constexpr uint64_t bytes_for_each_case = 512;

std::string key_of_cases(const std::string& project, const std::string& digest) {
  return concat(digest, " ", project);
}

}  // namespace

Result<JudgeCase> CaseList::read(size_t index) const {
  DSEC_ASSIGN(const Fd file, open_at(AT_FDCWD, path_, O_RDONLY));
  auto read_part = [&](size_t part, std::string& bytes) -> Result<> {
    const uint64_t start = part == 0 ? 0 : ends_.at(part - 1);
    bytes.resize(ends_.at(part) - start);
    DSEC_ASSIGN(const size_t count, layers::read_at(file.get(), start, bytes));
    if (count < bytes.size()) return platform_fault("a stored list of cases is cut short");
    return {};
  };
  JudgeCase found;
  DSEC_TRY(read_part(2 * index, found.input.data));
  DSEC_TRY(read_part((2 * index) + 1, found.expected.data));
  return found;
}

Result<> CaseStore::start() const {
  std::error_code error;
  std::filesystem::remove_all(dir_, error);
  if (error) return system_failure("clear " + quote(dir_), error.value());
  return make_dir(AT_FDCWD, dir_, 0700);
}

Result<StoredCases> CaseStore::add(const std::string& project, const std::string& text) {
  StoredCases stored = {layers::digest_of(text)};
  const std::string key = key_of_cases(project, stored.digest);
  if (lists_.find(key)) return stored;

  DSEC_ASSIGN(const auto cases, json::parse<Listing<JudgeCase>>(text));
  if (cases.items.empty() || cases.items.size() > most_cases_in_a_list) {
    return invalid_request(concat("a list must have from 1 to ", most_cases_in_a_list,
                                  " cases, not ", cases.items.size()));
  }
  std::string bytes;
  std::vector<uint64_t> ends;
  for (const JudgeCase& each : cases.items) {
    ends.push_back((bytes += each.input.data).size());
    ends.push_back((bytes += each.expected.data).size());
  }
  const uint64_t weight =
      bytes.size() + bytes_for_each_list + (cases.items.size() * bytes_for_each_case);
  if (weight > lists_.most_bytes())
    return quota_exceeded(
        "the cases are larger than the node's room for them (fncall.case_cache_mb)");
  const std::string path = concat(dir_, "/", random_hex(32));
  auto list = std::make_shared<const CaseList>(path, std::move(ends));
  DSEC_TRY(write_file(AT_FDCWD, path, bytes, 0600));
  lists_.add(key, std::move(list), weight);
  return stored;
}

Result<CaseStore::Held> CaseStore::find(const std::string& project, const std::string& digest) {
  if (Held list = lists_.find(key_of_cases(project, digest))) return list;
  return not_found(concat("no cases are stored as ", quote(digest)));
}

}  // namespace dsec::node
