apiVersion: v2
name: whypending
description: Why Kubernetes pods sit in Pending. A watcher, an analyzer, or both in one process.
type: application
version: 2.0.0
appVersion: "2.0.0"
# CronJob's timeZone is stable from here on.
kubeVersion: ">=1.27.0-0"
