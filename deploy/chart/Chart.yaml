apiVersion: v2
name: sandwatch
description: A runtime monitor for gVisor sandboxes
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">= 1.25.0-0"
