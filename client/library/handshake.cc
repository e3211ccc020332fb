#include "client/library/handshake.h"

#include <algorithm>
#include <initializer_list>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/time/clock.h"
#include "common/security/pem_files.h"
#include "common/status_macros.h"
#include "common/text.h"

namespace corecast {
namespace {

bool Mentions(absl::string_view failure, std::initializer_list<absl::string_view> phrases) {
  return std::ranges::any_of(
      phrases, [failure](absl::string_view phrase) { return absl::StrContains(failure, phrase); });
}

// As opposed to never having taken the connection.
bool PeerHungUp(absl::string_view failure) {
  return Mentions(failure, {"Socket closed", "End of TCP stream", "Connection reset", "Broken pipe",
                            "Handshake read failed", "Handshake write failed", "forcibly closed",
                            "Endpoint read failed"});
}

template <typename... Text>
absl::Status Unavailable(const Text&... text) {
  return absl::UnavailableError(absl::StrCat(text...));
}

absl::Status ExplainRefusedCertificate(const TlsFiles& files) {
  const absl::StatusOr<TlsCredentials> tls = ReadTlsCredentials(files);
  if (!tls.ok()) return Unavailable(tls.status().message());
  const Certificate& own = tls->chain[0];
  const absl::Time now = absl::Now();
  CORECAST_RETURN_IF_ERROR(own.CheckUsable(CertificateUse::kClient, now));
  // The service's CAs for clients are usually those that the client trusts, but needn't be.
  if (const auto chain = own.VerifyClient(tls->chain, tls->authorities, now); !chain.ok()) {
    return Unavailable("the service hung up, probably because the certificate ", own.Describe(),
                       " is from a foreign CA: it is not signed by a CA in ", QuotedPath(files.ca),
                       " (", chain.status().message(), "); use one from the service's CA");
  }
  return Unavailable(
      "the service hung up, as it does if it is stopping, or if the certificate ", own.Describe(),
      " is from a CA that is foreign to it; check the service's --tls-ca and clock, ",
      "and the network");
}

}  // namespace

absl::Status ExplainFailedConnection(absl::string_view failure, const Address& address,
                                     const std::optional<TlsFiles>& tls) {
  if (tls && Mentions(failure, {"is not in peer certificate"})) {
    return Unavailable("the host's certificate is not for ", address.host,
                       "; connect by a name that is in it, or issue it with --san ", address.host);
  }
  if (tls && Mentions(failure, {"certificate verify failed", "CERTIFICATE_VERIFY_FAILED"})) {
    return Unavailable("the host's certificate is from a CA that is not in ", QuotedPath(tls->ca),
                       ", or has expired; check --tls-ca, the certificate and the clocks");
  }
  if (tls && Mentions(failure, {"wrong version number", "WRONG_VERSION_NUMBER"})) {
    return Unavailable(
        "the service doesn't speak TLS; leave out the --tls options, or start it with them");
  }
  if (tls && PeerHungUp(failure)) return ExplainRefusedCertificate(*tls);
  if (PeerHungUp(failure)) {
    return Unavailable(
        "the service hung up, as one does that is stopping, or that has TLS and gets a client ",
        "with no certificate; try again, or pass --tls-cert, --tls-key and --tls-ca");
  }
  const std::vector<absl::string_view> causes = absl::StrSplit(failure, ": ");
  return Unavailable("cannot reach the service: ", causes.back(),
                     "; check the address, and that corecastd runs there");
}

}  // namespace corecast
