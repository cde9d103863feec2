"""Parsing and rendering: takes Relix text and gives trees, and takes trees and gives canonical text."""
