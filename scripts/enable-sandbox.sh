#!/usr/bin/env bash
# Makes bubblewrap work on a GitHub runner. The Ubuntu images lack it, and AppArmor denies it user namespaces.
# Only GitHub's own runners are changed, since each is thrown away after its job.

works() { bwrap --ro-bind / / --dev /dev --proc /proc --unshare-pid --unshare-net true 2> /dev/null; }
install() { sudo -n apt-get install -y -qq -o DPkg::Lock::Timeout=60 bubblewrap; }

if [ "$RUNNER_OS" != Linux ] || [ "$PANCODE_SANDBOX" = off ] || works; then exit 0; fi

if [ "$RUNNER_ENVIRONMENT" = github-hosted ]; then
  command -v bwrap > /dev/null || install || { sudo -n apt-get update -qq; install; }
  works || sudo -n sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
fi
works || echo '::warning title=pancode::bubblewrap does not work on this runner, so agents have no sandbox. "pancode doctor" names the fix.'
