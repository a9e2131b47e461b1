"""The ways that training frameworks and scripts use pycocotools, each run under both libraries."""
