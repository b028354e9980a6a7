apiVersion: v2
name: web
description: A web server with one page.
version: 0.1.0
