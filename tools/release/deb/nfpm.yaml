# tools/release sets the variables. Times come from SOURCE_DATE_EPOCH.
name: cordon
arch: ${ARCH}
version: ${VERSION}
version_schema: none
section: devel
maintainer: ${MAINTAINER}
description: |-
  sandbox for AI coding agents, with review of their changes
  cordon runs a coding agent on a repository without trusting either. The agent
  works on a copy-on-write view, reaches only the hosts that are allowed, holds
  no real key, and leaves a diff to review and a signed log.
recommends: [git, ca-certificates]
contents:
  - { src: "${STAGE}", dst: /usr, type: tree, expand: true }
scripts:
  postinstall: postinst
  preremove: prerm
deb:
  compression: gzip:6
  triggers:
    # AppArmor may be installed, upgraded or downgraded after cordon.
    interest_noawait: [/etc/apparmor.d/abi]
