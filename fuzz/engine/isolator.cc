#include "fuzz/engine/isolator.h"

#include <fcntl.h>
#include <unistd.h>

#include <csignal>

#include "core/ir/parse.h"
#include "core/ir/print.h"
#include "fuzz/engine/sandbox.h"
#include "fuzz/engine/witnesses.h"

namespace opdrift {
namespace {

using nlohmann::json;

json checkApart(Sandbox& sandbox, const Graph& graph) {
  CheckOptions checkOptions{
      .narrows = false, .trains = false, .survivesOverruns = sandbox.backends().front() == "cpu"};
  Verdict verdict = sandbox.check(graph, checkOptions);
  // An earlier program may have spoilt the child's memory unnoticed.
  if (verdict.firstNew() != nullptr) {
    sandbox.restart();
    checkOptions.survivesOverruns = false;
    verdict = sandbox.check(graph, checkOptions);
  }
  if (verdict.firstNew() != nullptr) sandbox.restart();
  json findings = json::array();
  for (const Finding& finding : verdict.findings) findings.push_back(toJson(finding));
  return {{"findings", findings},
          {"statistics", toJson(sandbox.statistics())},
          {"unsupported", verdict.unsupported}};
}

void serve(int socket, const Options& options) {
  std::map<std::string, Sandbox> sandboxes;
  while (const std::optional<json> request = receive(socket)) {
    const std::string backend = request->at("backend");
    try {
      if (request->contains("witness")) {
        send(socket, {{"shows", witnessShows(options, request->at("witness"), backend)}});
        continue;
      }
      if (!sandboxes.contains(backend)) sandboxes.emplace(backend, options.isolatedOn(backend));
      const Graph graph(parseAnySize(request->at("program").get<std::string>()));
      send(socket, checkApart(sandboxes.at(backend), graph));
    } catch (const std::exception& error) {
      send(socket, {{"refusal", error.what()}});
    }
  }
}

void hideCrashes() {
  // A crash from here on is expected. A sanitizer's report of it would be slow, and pass for ours.
  for (const int number : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT, SIGTRAP})
    std::signal(number, SIG_DFL);
  const int nowhere = open("/dev/null", O_WRONLY | O_CLOEXEC);
  dup2(nowhere, STDOUT_FILENO);
  dup2(nowhere, STDERR_FILENO);
}

}  // namespace

Isolator::Isolator(const Options& options)
    : channel_([&](int socket) {
        hideCrashes();
        serve(socket, options);
      }) {}

json Isolator::ask(const json& request) const {
  send(channel_.socket(), request);
  const std::optional<json> reply = receive(channel_.socket());
  // It runs no kernel, so it was killed from outside. Whoever restarts us need not blame a program.
  if (!reply) raise(SIGKILL);
  if (reply->contains("refusal")) refuse(reply->at("refusal").get<std::string>());
  return *reply;
}

Isolator::Result Isolator::check(const Graph& graph, std::string_view backend) {
  const json reply = ask({{"program", print(graph.program())}, {"backend", backend}});
  Result result{{}, statisticsFromJson(reply.at("statistics")), reply.at("unsupported")};
  for (const json& finding : reply.at("findings"))
    result.findings.emplace_back(findingFromJson(finding)).wasIsolated = true;
  return result;
}

bool Isolator::tryWitness(const KnownIssue& issue, std::string_view backend) {
  return ask({{"witness", issue.fingerprint}, {"backend", backend}}).at("shows");
}

}  // namespace opdrift
