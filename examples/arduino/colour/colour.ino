// Names the colour in front of three light sensors, behind red, green and blue filters on the pins A0, A1 and A2.
// Run train.py first, which writes colour_model.h beside this file.
// A prediction takes at most 1 ms on an Uno. The top of that header gives the exact cycles.

#include "colour_model.h"

const uint8_t PINS[colour_n_features] = {A0, A1, A2};  // in the order of the model's columns

void setup() {
  Serial.begin(9600);
}

void loop() {
  int32_t readings[colour_n_features];
  for (int column = 0; column < colour_n_features; column++) {
    readings[column] = analogRead(PINS[column]);
  }
  Serial.println(colour_label(colour_predict_int(readings)));
  delay(100);
}
