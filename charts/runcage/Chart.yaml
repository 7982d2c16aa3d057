apiVersion: v2
name: runcage
description: Installs runcage and CRIU on labelled nodes, as handlers of containerd with RuntimeClasses, and runs its server
version: 0.1.0
appVersion: 0.1.0
