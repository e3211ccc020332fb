# Packs the files that `./dev package` has laid out in the build root, and changes none.
%global __spec_install_pre %{nil}
%global __spec_install_post %{nil}
%global _build_id_links none
%global _buildhost localhost
%global clamp_mtime_to_source_date_epoch 1
%global use_source_date_epoch_as_buildtime 1
# What RHEL 8's rpm reads, also in FIPS mode: gzip, and SHA-256.
%global _binary_payload w6.gzdio
%global _binary_filedigest_algorithm 8

Name: corecast
Version: %{corecast_version}
Release: 1
Summary: Per-CPU counters and call counts, streamed over gRPC
License: Apache-2.0
# The bundled libraries are for no other package, and need none.
AutoReqProv: no
Requires: glibc >= 2.28
Requires(post): systemd
Requires(preun): systemd
Recommends: ca-certificates

%description
Corecast tells you what every CPU in a fleet is doing, and which functions
are being called on it.

This package has the service, the command-line client with its dashboard and
Prometheus gateway, the libraries that count and time calls, their headers,
and the .proto files of the API.

# The argument is the number of versions that will be installed afterwards. As in the .deb, a
# service that doesn't start is no reason to fail the installation.
%post
systemd-sysusers corecast.conf || :
if [ "$1" = 1 ]; then
  systemctl --no-reload preset corecast.service || :
fi
if [ -d /run/systemd/system ]; then
  systemctl daemon-reload || :
  if [ "$1" = 1 ] && systemctl --quiet is-enabled corecast.service; then
    systemctl start corecast.service || :
  fi
fi

%preun
if [ "$1" = 0 ]; then
  systemctl --no-reload disable corecast.service || :
  if [ -d /run/systemd/system ]; then systemctl stop corecast.service || :; fi
fi

%postun
if [ -d /run/systemd/system ]; then
  systemctl daemon-reload || :
  if [ "$1" != 0 ]; then systemctl try-restart corecast.service || :; fi
fi

%files
%defattr(-,root,root,-)
%dir /etc/corecast
%config(noreplace) /etc/corecast/corecastd.toml
/usr/bin/*
/usr/include/*
/usr/lib/corecast
/usr/lib/systemd/system/*
/usr/lib/systemd/system-preset/*
/usr/lib/sysusers.d/*
/usr/lib64/*.so
/usr/lib64/pkgconfig/*
/usr/share/bash-completion/completions/*
/usr/share/fish/vendor_completions.d/*
/usr/share/zsh/site-functions/*
/usr/share/man/man?/*
/usr/share/doc/corecast
%license /usr/share/licenses/corecast
