#include <gmock/gmock.h>

#include "base/text.h"
#include "layers/names/image_name.h"
#include "layers/registry/challenge.h"
#include "layers/registry/docker_config.h"
#include "layers/registry/host_rules.h"
#include "layers/registry/reference.h"

namespace dsec::layers::registry {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;
using testing::Pair;

const std::string digest = "sha256:" + std::string(64, 'a');

std::string parts_of(std::string_view text) {
  const auto parsed = parse_reference(text);
  if (!parsed) return parsed.error().message;
  return concat(parsed->registry, " ", parsed->repository, " ", parsed->version());
}

TEST(Reference, DockersDefaults) {
  EXPECT_EQ(parts_of("debian"), "docker.io library/debian latest");
  EXPECT_EQ(parts_of("python:3.12"), "docker.io library/python 3.12");
  EXPECT_EQ(parts_of("team/a.b__c---d:V_1"), "docker.io team/a.b__c---d V_1");
  EXPECT_EQ(parts_of("index.docker.io/debian"), "docker.io library/debian latest");
  EXPECT_EQ(parts_of("localhost:5000"), "docker.io library/localhost 5000");
}

TEST(Reference, HostsAndDigests) {
  EXPECT_EQ(parts_of("localhost/x"), "localhost x latest");
  EXPECT_EQ(parts_of("Host/x"), "host x latest");
  EXPECT_EQ(parts_of("box:5000/a/b:1"), "box:5000 a/b 1");
  EXPECT_EQ(parts_of("[::1]:5000/a"), "[::1]:5000 a latest");
  EXPECT_EQ(parts_of("[::1]/a"), "[::1] a latest");
  EXPECT_EQ(parts_of("r.example/a@" + digest), "r.example a " + digest);
  EXPECT_EQ(parts_of("a:tag@" + digest), "docker.io library/a " + digest);
}

TEST(Reference, WhatIsRefused) {
  for (const char* text : {"",
                           "/a",
                           "a/",
                           "a//b",
                           "Debian",
                           "a:",
                           "a:-b",
                           "a:b:c",
                           "a@",
                           "a@sha256:ab",
                           "a..b",
                           "a_",
                           "a___b",
                           "a b",
                           "r.example/../a",
                           "r.example/a?b",
                           "r.example/a#b",
                           "r.example:0/a",
                           "r.example:65536/a",
                           "r.example:/a",
                           "r..example/a",
                           "[x]/a",
                           "[::1/a",
                           "r.example#/a",
                           "https://r.example/a"}) {
    EXPECT_THAT(parts_of(text), HasSubstr("is not valid")) << text;
  }
  EXPECT_THAT(parts_of(std::string(256, 'a')), HasSubstr("1 to 255"));
  EXPECT_THAT(parts_of("a:" + std::string(129, 'b')), HasSubstr("1 to 128"));
  EXPECT_THAT(parts_of("me:hunter2@r.example/a"),
              AllOf(HasSubstr("docker login"), Not(HasSubstr("hunter2"))));
}

TEST(Reference, APasswordIsNeverRepeated) {
  for (const char* text : {"me:hunter2@r.example/a", "docker://me:hunter2@r.example",
                           "https://hunter2@r.example/a", "me:a/b@hunter2@r.example/a@sha256:0"}) {
    EXPECT_THAT(without_password(text),
                AllOf(HasSubstr("***@r.example"), Not(HasSubstr("hunter"))));
    EXPECT_THAT(parts_of(text), Not(HasSubstr("hunter2")));
    EXPECT_THAT(full_image_name(text).error().message, Not(HasSubstr("hunter2")));
  }
  for (const std::string& text : std::vector<std::string>{"docker://r.example:1/a:b@" + digest,
                                                          "/a:b@c/d.tar", "oci:/a@b/c", "@", ""}) {
    EXPECT_EQ(without_password(text), text);
  }
}

TEST(Challenges, SeveralInOneHeader) {
  const auto found = parse_challenges(
      R"(Negotiate, Basic realm="a \"b\"", BEARER Realm = "https://t/?a=b",scope="r:x:pull,push",n=1)");
  ASSERT_EQ(found.size(), 3);
  EXPECT_EQ(found[0].scheme, "negotiate");
  EXPECT_EQ(found[1].parameter("realm"), "a \"b\"");
  EXPECT_EQ(found[2].scheme, "bearer");
  EXPECT_THAT(found[2].parameters, ElementsAre(Pair("n", "1"), Pair("realm", "https://t/?a=b"),
                                               Pair("scope", "r:x:pull,push")));
}

TEST(Challenges, MalformedOnes) {
  for (const char* header : {"", ",", "=", "a=b", "==\""}) {
    EXPECT_TRUE(parse_challenges(header).empty()) << header;
  }
  EXPECT_THAT(parse_challenges(R"(Bearer a=1,realm="open\)").at(0).parameters,
              ElementsAre(Pair("a", "1")));
}

TEST(DockerConfig, EverySpellingOfAKey) {
  constexpr std::string_view config = R"({"psFormat": 1, "auths": {
      "https://index.docker.io/v1/": {"auth": "aHViOmE6Yg=="},
      "http://R.example:5000/v2/": {"username": "u", "password": "p"},
      "r.example": {"auth": "dTo", "identitytoken": "t"}}})";
  const Login hub = find_login(config, "docker.io", "a/b").value();
  EXPECT_EQ(hub.stored.user, "hub");
  EXPECT_EQ(hub.stored.password, "a:b");
  EXPECT_EQ(hub.stored.basic_header(), "Basic aHViOmE6Yg==");
  EXPECT_EQ(find_login(config, "r.example:5000", "a/b").value().stored.password, "p");
  EXPECT_EQ(find_login(config, "r.example", "a/b").value().stored.identity_token, "t");
  for (const char* other : {"r.example:5001", "sub.r.example", "r.example.net", "example"}) {
    EXPECT_TRUE(find_login(config, other, "a/b").value().stored.empty()) << other;
  }
}

TEST(DockerConfig, TheLongestNamespaceWins) {
  constexpr std::string_view config = R"({"auths": {
      "r.example": {"username": "host"}, "r.example/team": {"username": "team"},
      "r.example/team/b/": {"username": "b"}, "only.example/team": {"username": "only"},
      "old.example/v1/": {"username": "old"}}})";
  auto user = [&](const std::string& registry, std::string_view repository) {
    return find_login(config, registry, repository).value().stored.user;
  };
  EXPECT_EQ(user("r.example", "team/a"), "team");
  EXPECT_EQ(user("r.example", "team/b"), "b");
  EXPECT_EQ(user("r.example", "team/b/c"), "b");
  EXPECT_EQ(user("r.example", "team-b/c"), "host");
  EXPECT_EQ(user("only.example", "other/a"), "");
  EXPECT_EQ(user("old.example", "a"), "old");
}

TEST(DockerConfig, ARegistrysOwnHelperWins) {
  constexpr std::string_view config =
      R"({"auths": null, "credsStore": "pass", "credHelpers": {"r.example": "own", "none:1": ""}})";
  EXPECT_EQ(find_login(config, "r.example", "a/b").value().helper, "own");
  EXPECT_EQ(find_login(config, "none:1", "a/b").value().helper, "");
  const Login hub = find_login(config, "docker.io", "a/b").value();
  EXPECT_EQ(hub.helper, "pass");
  EXPECT_EQ(hub.server, "https://index.docker.io/v1/");
}

TEST(DockerConfig, ErrorsRepeatNoneOfIt) {
  for (const char* config : {R"({"auths": {"r:1": "hunter2"}})",
                             R"({"auths": {"r:1": {"auth": "hunter2"}}})", "hunter2"}) {
    const auto login = find_login(config, "r:1", "a/b");
    ASSERT_FALSE(login) << config;
    EXPECT_THAT(login.error().message, Not(HasSubstr("hunter2")));
  }
}

web::Url url(const std::string& text) { return web::parse_url(text).value(); }

std::vector<std::string> route(const HostRules& rules, const std::string& registry) {
  std::vector<std::string> urls;
  for (const Address& address : rules.addresses_of(registry)) {
    urls.push_back(concat(address.scheme, "://", address.authority, address.path));
  }
  return urls;
}

TEST(HostRules, MirrorsComeFirstAndInOrder) {
  const HostRules rules =
      HostRules::make({.mirrors = {"https://a.example", "r.example=https://b.example/v2/proxy",
                                   "index.docker.io=http://c.example:80/under/"},
                       .insecure = {"c.example"}})
          .value();
  EXPECT_THAT(route(rules, "docker.io"),
              ElementsAre("https://a.example/v2/", "http://c.example/under/v2/",
                          "https://registry-1.docker.io/v2/"));
  EXPECT_THAT(route(rules, "r.example"),
              ElementsAre("https://b.example/v2/proxy/", "https://r.example/v2/"));
  EXPECT_EQ(rules.addresses_of("r.example").front().registry, "b.example");
}

TEST(HostRules, HttpOnlyForLoopbackAndThoseListed) {
  const HostRules rules = HostRules::make({.insecure = {"Lab.example:5000"}}).value();
  for (const char* either : {"localhost", "127.0.0.2:5000", "[::1]:5000", "lab.example:5000"}) {
    EXPECT_EQ(rules.addresses_of(either).back().scheme, "") << either;
  }
  for (const char* secure :
       {"lab.example", "10.0.0.1:5000", "localhost.example", "127.0.0.1.example"}) {
    EXPECT_EQ(rules.addresses_of(secure).back().scheme, "https") << secure;
  }
  EXPECT_TRUE(may_carry_credentials(url("https://r.example")));
  EXPECT_TRUE(may_carry_credentials(url("http://127.0.0.1:5000")));
  EXPECT_FALSE(may_carry_credentials(url("http://lab.example:5000")));
}

TEST(HostRules, WhereARegistryMayPoint) {
  const HostRules rules = HostRules::make({.insecure = {"lab.example:5000"}}).value();
  const web::Url from = url("https://r.example");
  EXPECT_TRUE(rules.check_referral(from, url("https://cdn.example")));
  EXPECT_TRUE(rules.check_referral(from, url("http://lab.example:5000")));
  EXPECT_TRUE(rules.check_referral(url("http://localhost:1"), url("http://127.0.0.1:2")));
  for (const char* to : {"http://r.example", "http://127.0.0.1:7480", "https://localhost",
                         "https://0.0.0.0", "https://[::1]", "https://2130706433"}) {
    EXPECT_FALSE(rules.check_referral(from, url(to))) << to;
  }
}

TEST(HostRules, BadSettings) {
  for (const char* mirror : {"m.example", "http://m.example", "a b=https://m.example",
                             "https://m.example/?a", "https://me:hunter2@m.example"}) {
    const auto rules = HostRules::make({.mirrors = {mirror}});
    ASSERT_FALSE(rules) << mirror;
    EXPECT_THAT(rules.error().message,
                AllOf(HasSubstr("registry_mirrors"), Not(HasSubstr("hunter2"))));
  }
  EXPECT_FALSE(HostRules::make({.insecure = {"http://lab.example"}}));
}

}  // namespace
}  // namespace dsec::layers::registry
