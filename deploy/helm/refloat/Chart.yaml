apiVersion: v2
name: refloat
description: Finds stuck Argo Workflows, says why they are stuck, and gets them moving again.
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.25.0-0"
