apiVersion: v2
name: app
description: One small service.
version: 1.0.0
appVersion: 1.0.0
