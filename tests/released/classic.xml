<?xml version="1.0"?>
<opencv_storage>
  <cascade>
    <stageType>BOOST</stageType>
    <featureType>HAAR</featureType>
    <height>24</height>
    <width>24</width>
    <stageParams><maxWeakCount>2</maxWeakCount></stageParams>
    <featureParams><maxCatCount>0</maxCatCount></featureParams>
    <stageNum>3</stageNum>
    <stages>
      <_>
        <maxWeakCount>1</maxWeakCount>
        <stageThreshold>-3.99999990e-05</stageThreshold>
        <weakClassifiers>
          <_><internalNodes>0 -1 0 3.40590000e-01</internalNodes><leafValues>-1.83178079e+00 1.83178079e+00</leafValues></_>
        </weakClassifiers>
      </_>
      <_>
        <maxWeakCount>2</maxWeakCount>
        <stageThreshold>-1.80463946e+00</stageThreshold>
        <weakClassifiers>
          <_><internalNodes>0 -1 1 4.24321815e-02</internalNodes><leafValues>-1.47062683e+00 1.47062683e+00</leafValues></_>
          <_><internalNodes>0 -1 2 2.61436030e-02</internalNodes><leafValues>-1.80459952e+00 1.80459952e+00</leafValues></_>
        </weakClassifiers>
      </_>
      <_>
        <maxWeakCount>2</maxWeakCount>
        <stageThreshold>-1.27449310e+00</stageThreshold>
        <weakClassifiers>
          <_><internalNodes>0 -1 3 3.57621908e-03</internalNodes><leafValues>-1.27445316e+00 1.27445316e+00</leafValues></_>
          <_><internalNodes>0 -1 4 -1.98543686e-02</internalNodes><leafValues>1.02274549e+00 -1.02274549e+00</leafValues></_>
        </weakClassifiers>
      </_>
    </stages>
    <features>
      <_><rects><_>0 7 24 15 1.00000000</_><_>8 7 8 15 -3.00000000</_></rects><tilted>0</tilted></_>
      <_><rects><_>1 5 12 3 1.00000000</_><_>5 5 4 3 -3.00000000</_></rects><tilted>0</tilted></_>
      <_><rects><_>7 15 9 4 1.00000000</_><_>7 17 9 2 -2.00000000</_></rects><tilted>0</tilted></_>
      <_><rects><_>16 4 1 6 1.00000000</_><_>16 6 1 2 -3.00000000</_></rects><tilted>0</tilted></_>
      <_><rects><_>15 6 2 8 1.00000000</_><_>15 10 2 4 -2.00000000</_></rects><tilted>0</tilted></_>
    </features>
  </cascade>
</opencv_storage>
