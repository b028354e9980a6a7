apiVersion: v2
name: wide
description: Any number of services, of five objects each.
version: 1.0.0
